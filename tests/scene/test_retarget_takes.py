"""The actions that a retarget writes, and armatures as sources."""

import json
from dataclasses import replace

import bpy
import numpy as np
import pytest
from kinemime.errors import KinemimeError
from kinemime.motion.rotations import about, angles_between, inverse, swing
from kinemime.retarget.roles.bone_map import BoneMap
from kinemime.scene.actions import writer
from kinemime.scene.rigs import bone_maps, lookup
from kinemime.scene.takes import add
from mathutils import Matrix
from numpy.testing import assert_allclose
from support.rig_builders import X, Y, assert_walks, curves, empty_scene, humanoid, play, walk

WALK, BODY = walk(), humanoid("A")
pytestmark = pytest.mark.usefixtures("scene")


@pytest.fixture
def scene():
    return empty_scene()


def reopen(path):
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    bpy.ops.wm.open_mainfile(filepath=str(path), use_scripts=False)
    return bpy.data.objects["Rig", None]


def test_rotation_modes_and_the_old_action_survive(tmp_path):
    armature, modes = BODY.armature(rolls=0), ("QUATERNION", "ZXY", "AXIS_ANGLE", "XYZ", "YZX")
    for place, bone in enumerate(armature.pose.bones):
        bone.rotation_mode = modes[place % 5]
        bone.location, bone.scale = (0.01, 0, 0), (1.01, 1.01, 1.01)
        for path in ("location", "scale", "rotation_quaternion", "rotation_euler", "rotation_axis_angle"):
            bone.keyframe_insert(path, frame=1)
    old_name, old_pose = armature.animation_data.action.name, play(armature, BODY.names, [1]).joints()

    add.add(armature, WALK)
    armature = reopen(tmp_path / "rig.blend")

    assert_walks(play(armature, BODY.names), WALK)
    assert [bone.rotation_mode for bone in armature.pose.bones] == [modes[n % 5] for n in range(len(BODY.bones))]
    assert writer.origin(armature.animation_data.action) == WALK.origin
    armature.animation_data.action = bpy.data.actions[old_name]
    assert_allclose(play(armature, BODY.names, [1]).joints(), old_pose, atol=1e-6)


@pytest.mark.parametrize("mode", ["QUATERNION", "XYZ", "ZXY", "AXIS_ANGLE"])
def test_nothing_flips_between_keys_in_a_spin(mode):
    rotations = WALK.rotations.copy()
    rotations[:, 0] = about(Y, np.linspace(0, 14, WALK.frames)) @ about(X, 0.1)
    armature = BODY.armature(rolls=1)
    for bone in armature.pose.bones:
        bone.rotation_mode = mode

    add.add(armature, replace(WALK, rotations=rotations, contacts=np.zeros_like(WALK.contacts)))

    turns = np.array(list(play(armature, BODY.names, np.arange(1, 45.1, 0.5)).turn.values()))
    before, halfway, after = turns[:, :-2:2], turns[:, 1::2], turns[:, 2::2]
    detours = angles_between(before, halfway) + angles_between(halfway, after) - angles_between(before, after)
    assert np.degrees(detours).max() < 20


@pytest.mark.parametrize(("fps", "base"), [(24, 1), (30, 1.001), (60, 1)])
def test_a_clip_keeps_its_length_at_any_frame_rate(scene, fps, base):
    scene.render.fps, scene.render.fps_base = fps, base

    first, last = add.add(BODY.armature(), walk(150)).action.frame_range

    assert first == 1
    assert abs(last - 5 * fps / base) <= 1
    assert scene.render.fps == fps


def test_the_unit_scale_changes_only_the_reported_metres(scene):
    in_metres = add.add(BODY.armature(), WALK).report
    scene.unit_settings.scale_length = 0.01
    armature = BODY.armature(Matrix.Scale(100, 4))

    assert add.add(armature, WALK).report.distance_m == in_metres.distance_m
    assert_walks(play(armature, BODY.names), WALK)


@pytest.mark.parametrize("pattern", ["mixamorig7:{}", "骨{}", 'say "{}" \\ now'])
def test_any_characters_may_be_in_a_name(pattern):
    body = replace(BODY, names={key: pattern.format(place) for place, key in enumerate(BODY.bones)})
    armature = body.armature()

    add.add(armature, WALK)

    assert_walks(play(armature, body.names), WALK)


def test_an_earlier_take_plays_again_and_serves_as_a_source():
    armature = BODY.armature()
    first = add.add(armature, WALK).action
    add.add(armature, walk(20), root_motion="root")
    play(armature, BODY.names, [15])

    armature.animation_data.action = first
    other = humanoid("bent", legs=0.8, twist="beside")
    add.add(target := other.armature(rolls=5), lookup.read_clip(armature))

    assert_walks(play(armature, BODY.names), WALK)
    played = play(target, other.names)
    assert_allclose(
        played.direction("left.forearm", "left.hand"),
        play(armature, BODY.names).direction("left.forearm", "left.hand"),
        atol=1e-3,
    )
    assert played.head["hips"][-1, 2] == pytest.approx(0.8 * 1.08, abs=0.03)
    assert (len(bpy.data.actions), len(bpy.data.objects)) == (3, 2)


@pytest.mark.parametrize("hidden", [False, True])
def test_any_armature_is_a_source_wherever_it_stands(scene, hidden):
    actor = humanoid("relaxed", twist="in line", extras=("hair", "ends"))
    actor.hang("left.foot", "root")
    actor.hang("right.foot", "root")
    armature = actor.armature(Matrix.Translation((5, 5, -2)) @ Matrix.Rotation(1, 4, "Z") @ Matrix.Scale(3, 4))
    add.add(armature, WALK)
    armature.hide_viewport, scene.frame_current = hidden, 17

    clip = lookup.read_clip(armature)

    assert (scene.frame_current, armature.hide_viewport, scene.collection.objects[:]) == (17, hidden, [armature])
    assert (clip.frames, clip.origin) == (WALK.frames, WALK.origin)
    assert (clip.contacts == WALK.contacts).mean() > 0.9
    add.add(direct := BODY.armature(), WALK)
    add.add(second_hand := BODY.armature(), clip)
    assert_allclose(play(second_hand, BODY.names).joints(), play(direct, BODY.names).joints(), atol=0.012)


def test_travel_that_is_on_the_sources_object_counts():
    armature = BODY.armature()
    add.add(armature, WALK, root_motion="in_place")
    for frame, y in ((1, 0), (45, -2)):
        armature.location.y = y
        armature.keyframe_insert("location", frame=frame)

    assert lookup.read_clip(armature).root_positions[-1, 2] == pytest.approx(2, abs=0.01)


def test_a_source_whose_rest_pose_lies_along_one_axis_is_understood():
    soma = WALK.skeleton
    first_child = [soma.parents.index(joint) if joint in soma.parents else joint for joint in range(len(soma))]
    flat = swing(soma.offsets[first_child], X)
    offsets = np.einsum("jab,jb->ja", flat[list(soma.parents)], soma.offsets)
    skeleton = replace(soma, name="custom", names=tuple(map(str, range(77))), offsets=offsets)
    clip = replace(WALK, skeleton=skeleton, rotations=skeleton.local_rotations(WALK.world_rotations @ inverse(flat)))
    armature = BODY.armature()

    add.add(armature, clip)

    assert_walks(play(armature, BODY.names), WALK)


def test_a_source_with_no_animation_is_refused():
    with pytest.raises(KinemimeError, match='"Rig" has no animation'):
        lookup.read_clip(BODY.armature())


@pytest.mark.parametrize(
    ("clip", "message"),
    [
        (replace(WALK, rotations=WALK.rotations[:0], root_positions=WALK.root_positions[:0]), "no frames"),
        (replace(WALK, root_positions=np.where(np.arange(45)[:, None] == 9, np.nan, 0) + Y), "NaN.*frame 9"),
    ],
)
def test_a_broken_clip_is_refused_and_leaves_no_action(clip, message):
    with pytest.raises(KinemimeError, match=message):
        add.add(BODY.armature(), clip)

    assert not bpy.data.actions


def test_a_clip_of_one_frame_is_a_pose():
    armature = BODY.armature()

    take = add.add(armature, walk(1))

    assert {len(curve.keyframe_points) for curve in curves(take.action)} == {1}
    assert play(armature, BODY.names, [1]).direction("left.upper_arm", "left.forearm")[0, 1] < -0.9
    assert json.loads(json.dumps(take.report.as_dict(), allow_nan=False))["foot_slide_cm_s"] is None


def test_a_linked_rig_needs_an_override_and_then_keeps_its_take_and_map(tmp_path):
    collection = bpy.data.collections.new("Character")
    collection.objects.link(BODY.armature())
    bpy.data.libraries.write(str(tmp_path / "library.blend"), {collection})
    scene = empty_scene()
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (_, loaded):
        loaded.collections = ["Character"]
    scene.collection.children.link(linked := loaded.collections[0])
    with pytest.raises(KinemimeError, match=r"linked from another file.*Library Override"):
        add.add(linked.objects[0], WALK)

    armature = linked.override_hierarchy_create(scene, bpy.context.view_layer, do_fully_editable=True).objects[0]
    bone_map = BoneMap({role: BODY.names[role] for role in BODY.roles})
    bone_maps.store(armature, bone_map)
    add.add(armature, WALK)
    armature = reopen(tmp_path / "shot.blend")

    assert armature.override_library and armature.data.library
    assert_walks(play(armature, BODY.names), WALK)
    assert bone_maps.stored(armature) == bone_map
    armature.name = "Understudy"
    assert bone_maps.stored(armature) == bone_map
