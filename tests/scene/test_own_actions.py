"""The user's own action plays as before a take, however it is chosen again."""

import bpy
import kinemime
import numpy as np
import pytest
from kinemime.edits.settings import Edits
from kinemime.retarget.roles import bone_map
from kinemime.retarget.roles.bone_map import BoneMap
from kinemime.scene.edits import edit_action
from kinemime.scene.rigs import bone_maps
from kinemime.scene.takes import add, take_list
from numpy.testing import assert_allclose
from support.rig_builders import assert_walks, curves, humanoid, play, walk

pytestmark = pytest.mark.usefixtures("addon")
WALK, BODY = walk(), humanoid("A")
HIPS = BODY.names["hips"]
MAP = BoneMap({role: BODY.names[role] for role in BODY.roles}, switches={HIPS: {"IK_FK": 1}})


def rig():
    return bpy.data.objects["Rig"]


def bone(role, armature=None):
    return (armature or rig()).pose.bones[BODY.names[role]]


def shown(frame=5, armature=None):
    armature = armature or rig()
    bpy.context.scene.frame_set(frame)
    cells = [cell for each in armature.pose.bones for row in each.matrix for cell in row]
    return [*cells, armature.pose.bones[HIPS].get("IK_FK", 0)]


def keys(action):
    return {(each.data_path, each.array_index): [key.co[:] for key in each.keyframe_points] for each in curves(action)}


@pytest.fixture
def blocked(addon):
    """One arm is keyed; a leg, the spine and a switch are set and not keyed. Gives the pose, and leaves a take on."""
    bpy.context.scene.render.fps = 30
    bpy.context.view_layer.objects.active = armature = BODY.armature()
    for frame in (1, 10):
        bone("left.upper_arm").rotation_quaternion = 0.9, frame / 20, 0, 0
        bone("left.upper_arm").keyframe_insert("rotation_quaternion", frame=frame)
    armature.animation_data.action.name = "Blocking"
    bone("right.thigh").rotation_quaternion, bone("spine.1").location.x = (0.9, 0, 0.2, 0), 0.05
    bone("hips")["IK_FK"] = 0.25
    pose = shown()
    add.add(armature, WALK, bone_map=MAP, name="Take")
    assert shown(40)[-1] == 1
    return pose


def choose(name="Blocking", armature=None):
    (armature or rig()).animation_data.action = bpy.data.actions.get(name)


def as_strip():
    choose("")
    rig().animation_data.nla_tracks.new().strips.new("Blocking", 1, bpy.data.actions["Blocking"])


def starred(_):
    track = rig().animation_data.nla_tracks.new()
    track.strips.new("Blocking", 1, bpy.data.actions["Blocking"])
    track.is_solo = True
    shown()
    choose("")


def reopened(folder):
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(folder / "shot.blend"))
    choose()


def saved_for_a_farm(folder):
    choose()
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "shot.blend"))
    kinemime.unregister()
    bpy.ops.wm.open_mainfile(filepath=str(folder / "shot.blend"))
    shown()
    kinemime.register()


def take_deleted(_):
    bpy.data.actions.remove(bpy.data.actions["Take"])
    choose()


def pushed_and_muted(_):
    bpy.ops.kinemime.take_push()
    shown(60)
    add.add(rig(), WALK, bone_map=MAP)
    shown(30)
    rig().animation_data.nla_tracks[0].mute = True
    choose()


def edited(_):
    edit_action.edit(rig(), Edits(mirror=True))
    shown(30)
    choose()


def undone(_):
    bpy.ops.ed.undo_push()
    choose()
    # As the Action editor does, with no update in between. `bpy.ops` would make one.
    bpy.app.handlers.depsgraph_update_pre.remove(watch := bpy.app.handlers.depsgraph_update_pre[0])
    bpy.ops.ed.undo_push()
    bpy.app.handlers.depsgraph_update_pre.insert(0, watch)
    shown()
    rig().location.x = 1
    bpy.ops.ed.undo_push()
    bpy.ops.ed.undo()


WAYS = [starred, reopened, saved_for_a_farm, take_deleted, pushed_and_muted, edited, undone]


@pytest.mark.parametrize("way", [lambda _: choose(), lambda _: as_strip(), *WAYS])
def test_the_own_action_plays_as_before_and_keeps_its_keys(blocked, way, tmp_path):
    before = keys(bpy.data.actions["Blocking"])

    way(tmp_path)

    assert_allclose(shown(), blocked, atol=1e-6)
    assert keys(bpy.data.actions["Blocking"]) == before


def test_later_posing_stays_through_more_switches_also_if_a_script_does_it_at_once(blocked):
    choose()
    bone("left.shin").rotation_quaternion = 0.8, 0.6, 0, 0
    shown()
    bone("hips")["IK_FK"] = 0.5
    pose = shown()
    assert bone("left.shin").rotation_quaternion.x == pytest.approx(0.6)

    choose("Take")
    assert_walks(play(rig(), BODY.names), WALK)
    choose()

    assert_allclose(shown(), pose, atol=1e-6)


def test_two_characters_that_share_a_take_each_get_their_own_back(blocked, tmp_path):
    twin = BODY.armature()
    twin.name, bone("head", twin).rotation_quaternion = "Twin", (0.9, 0, 0, 0.3)
    pose = shown(armature=twin)
    take_list.assign(twin, bpy.data.actions["Take"])
    shown(30)

    reopened(tmp_path)
    choose("", twin := bpy.data.objects["Twin"])

    assert_allclose([shown(), shown(armature=twin)], [blocked, pose], atol=1e-6)


def test_an_own_layer_is_blended_again(blocked):
    animation = rig().animation_data
    choose()
    shown()
    animation.action_blend_type, animation.action_influence = "COMBINE", 0.5
    pose = shown()

    for start in (lambda: choose("Take"), lambda: add.add(rig(), WALK)):
        start()
        assert_walks(play(rig(), BODY.names), WALK)
        choose()
        assert_allclose(shown(), pose, atol=1e-6)


@pytest.mark.parametrize("line_up", [False, True])
def test_an_own_strip_plays_as_before_until_a_pushed_take_begins(blocked, line_up):
    as_strip()
    choose("Take")
    take = shown(20)
    bpy.context.scene.frame_set(101)

    bpy.ops.kinemime.take_push(line_up=line_up)

    assert np.allclose(shown(120), take, atol=1e-5) != line_up
    assert_allclose(shown(), blocked, atol=1e-5)


def test_the_list_holds_own_actions_and_never_deletes_them(blocked, addon):
    bpy.ops.object.armature_add()
    bpy.context.object.pose.bones[0].keyframe_insert("location")
    bpy.context.object.keyframe_insert("location")
    bpy.context.view_layer.objects.active = rig()
    bpy.data.actions["Blocking"].copy().name = "Idle"

    assert {action.name for action in take_list.listed(rig())} == {"Blocking", "Idle", "Take"}
    addon.take = place = bpy.data.actions.find("Blocking")

    assert addon.take == place and not bpy.ops.kinemime.take_delete.poll()
    assert_allclose(shown(), blocked, atol=1e-6)


def test_rigify_blocked_in_ik_plays_as_before():
    bpy.ops.preferences.addon_enable(module="rigify")
    bpy.ops.object.armature_basic_human_metarig_add()
    bpy.ops.pose.rigify_generate()
    armature = bpy.context.object
    for frame in (1, 20):
        for name in ("hand_ik.L", "foot_ik.R", "torso"):
            armature.pose.bones[name].location = 0, -frame / 100, frame / 200
            armature.pose.bones[name].keyframe_insert("location", frame=frame)
    own, names = (
        armature.animation_data.action,
        {each.name: each.name for each in armature.data.bones if each.use_deform},
    )
    before = play(armature, names, [1, 10, 20]).joints()
    bpy.ops.kinemime.generate(prompt="a person waves", seed=1)
    bpy.context.scene.frame_set(15)

    armature.animation_data.action = own

    assert_allclose(play(armature, names, [1, 10, 20]).joints(), before, atol=1e-5)
    for kind in bpy.types.Operator.__subclasses__() + bpy.types.Panel.__subclasses__():
        if armature.data["rig_id"] in getattr(kind, "bl_idname", "") and kind.is_registered:
            bpy.utils.unregister_class(kind)


@pytest.mark.parametrize("is_older", [False, True])
def test_an_overrides_map_is_there_in_every_scene_and_after_a_rename(tmp_path, is_older):
    collection = bpy.data.collections.new("Character")
    collection.objects.link(BODY.armature())
    bpy.data.libraries.write(str(tmp_path / "library.blend"), {collection})
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (_, loaded):
        loaded.collections = ["Character"]
    first, second = bpy.context.scene, bpy.data.scenes.new("Second")
    override = loaded.collections[0].override_hierarchy_create(first, bpy.context.view_layer, do_fully_editable=True)
    armature = override.objects[0]
    if is_older:
        first["kinemime_bone_map"], first["kinemime_bone_map_owners"] = (
            {"Rig": bone_map.to_text(MAP)},
            {"Rig": armature},
        )
    else:
        bone_maps.store(armature, MAP)
    second.collection.children.link(override)
    armature.name, bpy.context.window.scene = "Understudy", second
    if not is_older:
        bpy.data.scenes.remove(first)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))

    armature = bpy.data.objects["Understudy"]
    assert bone_maps.stored(armature) == MAP
    bone_maps.store(armature, None)
    assert bone_maps.stored(armature) is None
