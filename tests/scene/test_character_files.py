"""VRM characters, clips without a skin or an armature, and files with several armatures."""

import json

import bpy
import kinemime
import numpy as np
import pytest
from kinemime import cli
from kinemime.bodies import figures
from kinemime.errors import KinemimeError
from kinemime.motion import formats
from kinemime.motion.rotations import about, to_quaternions
from kinemime.retarget.source import SourceMotion
from kinemime.scene.files import gltf_files, importing, reading
from kinemime.scene.rigs import bone_maps, lookup, mannequin
from numpy.testing import assert_allclose
from support.rig_builders import Body, Y, assert_walks, empty_scene, humanoid, play, walk
from support.sample_clips import stranger, sway

VRM_NAMES = {"Hips": "hips", "Spine": "spine", "Chest": "chest", "Neck": "neck", "Head": "head"}
PARTS = {"Shoulder": "Shoulder", "Arm": "UpperArm", "ForeArm": "LowerArm", "Hand": "Hand", "UpLeg": "UpperLeg"}
PARTS |= {"Leg": "LowerLeg", "Foot": "Foot", "Toe": "Toes"}
VRM_NAMES |= {side + ours: side.lower() + theirs for side in ("Left", "Right") for ours, theirs in PARTS.items()}
ROLES = ("hips", "head", "left.hand", "right.forearm", "left.shin", "right.foot")


@pytest.fixture(autouse=True)
def scene():
    return empty_scene()


def read(path, animation=None, armature=None):
    found = reading.read(str(path), str(result := path.with_name("read.npz")), animation, armature)
    return figures.with_roles(formats.read(result), found["roles"])


def assert_same_motion(found, wanted, atol=1e-4):
    found, wanted = SourceMotion(found), SourceMotion(wanted)
    assert (found.frames, found.fps) == (wanted.frames, wanted.fps)
    for role in ROLES:
        assert_allclose(found.position(role), wanted.position(role), atol=atol, err_msg=role)
        assert_allclose(found.turn(role), wanted.turn(role), atol=10 * atol, err_msg=role)


def nodes_of(clips, unit=1.0):
    """A glTF document and its buffer: the skeleton as plain nodes under one that has the unit, and named clips."""
    skeleton, data = next(iter(clips.values())).skeleton, bytearray()
    nodes = [{"name": name} for name in skeleton.names] + [{"name": "Top", "children": [0], "scale": [unit] * 3}]
    for joint, parent in enumerate(skeleton.parents):
        nodes[joint]["translation"] = (
            skeleton.offsets[joint] / unit if joint else np.array([0, 0.96, 0]) / unit
        ).tolist()
        if joint:
            nodes[parent].setdefault("children", []).append(joint)
    document = {"asset": {"version": "2.0"}, "scene": 0, "scenes": [{"nodes": [len(skeleton)]}], "nodes": nodes}
    document |= {"accessors": [], "bufferViews": [], "animations": []}

    def accessor(values, kind):
        values, number = np.asarray(values, "<f4"), len(document["accessors"])
        document["bufferViews"].append({"buffer": 0, "byteOffset": len(data), "byteLength": values.nbytes})
        document["accessors"].append({"bufferView": number, "componentType": 5126, "count": len(values), "type": kind})
        data.extend(values.tobytes())
        return number

    for name, clip in clips.items():
        times = accessor(np.arange(clip.frames) / clip.fps, "SCALAR")
        tracks = [(0, "translation", accessor(clip.root_positions / unit, "VEC3"))]
        turns = to_quaternions(clip.rotations)
        tracks += [(joint, "rotation", accessor(turns[:, joint], "VEC4")) for joint in range(len(skeleton))]
        channels = [{"sampler": n, "target": {"node": node, "path": path}} for n, (node, path, _) in enumerate(tracks)]
        samplers = [{"input": times, "output": output} for *_, output in tracks]
        document["animations"].append({"name": name, "channels": channels, "samplers": samplers})
    return document | {"buffers": [{"byteLength": len(data)}]}, bytes(data)


def write_glb(path, document, data):
    path.write_bytes(gltf_files.joined(document, len(data).to_bytes(4, "little") + b"BIN\0" + data))
    return path


def human_bones(document):
    nodes = enumerate(document["nodes"])
    return {VRM_NAMES[node["name"]]: {"node": number} for number, node in nodes if node["name"] in VRM_NAMES}


@pytest.mark.parametrize("unit", [1, 0.01])
def test_a_gltf_clip_without_a_skin_is_read_at_its_own_rate(tmp_path, unit):
    clips = {"Sway": sway(stranger(), fps=60), "Other": sway(stranger(), 8, seed=1)}
    document, data = nodes_of(clips, unit)
    (tmp_path / "my data.bin").write_bytes(data)
    document["buffers"][0]["uri"] = "my%20data.bin"
    (path := tmp_path / "clips.gltf").write_text(json.dumps(document))

    assert_same_motion(read(path), clips["Sway"])
    assert_same_motion(read(path, "Other"), clips["Other"])
    path.write_text(json.dumps(document).replace('"rotation"', '"Rotation"', 1))
    with pytest.raises(KinemimeError, match="animates 'Rotation', which is not glTF"):
        read(path)


def test_a_vrma_clip_has_the_roles_of_its_table_whatever_its_nodes_are_called(tmp_path, addon):
    document, data = nodes_of({"Sway": (clip := sway(stranger()))})
    document["extensions"] = {"VRMC_vrm_animation": {"humanoid": {"humanBones": human_bones(document)}}}
    document["extensionsUsed"] = document["extensionsRequired"] = ["VRMC_vrm_animation"]
    for node in document["nodes"]:
        node["name"] = "節"
    path = write_glb(tmp_path / "sway.vrma", document, data)
    empty_scene()

    assert bpy.ops.kinemime.import_clip(filepath=str(path)) == {"FINISHED"}
    assert bpy.context.object.animation_data.action.frame_range[1] == 12
    assert_same_motion(read(path), clip)


@pytest.mark.parametrize("version", ["0.x", "1.0"])
def test_a_vrm_character_faces_the_front_and_walks_by_its_own_table(tmp_path, version):
    armature = mannequin.add(bpy.context.scene, stranger())
    if version == "0.x":
        armature.rotation_euler.z = np.pi
        for item in (armature, *armature.children):
            item.select_set(True)
        bpy.ops.object.transform_apply()
    importing.enable_add_on(path := tmp_path / "hero.glb")
    bpy.ops.export_scene.gltf(filepath=str(path))
    document, chunks = gltf_files.split(path.read_bytes())
    table = human_bones(document)
    del table["neck"]  # A search would find it.
    listed = [{"bone": name, **entry} for name, entry in table.items()] + [{"bone": "jaw", "node": -1}]
    extension, bones = ("VRM", listed) if version == "0.x" else ("VRMC_vrm", table)
    document["extensions"] = {extension: {"humanoid": {"humanBones": bones}}}
    (path := tmp_path / "hero.vrm").write_bytes(gltf_files.joined(document, chunks))

    armature = importing.open_armature(path)
    kinemime.animate(armature, clip := walk())

    roles = bone_maps.stored(armature).bones
    assert (roles["left.thigh"], roles["spine.2"], "neck.1" in roles) == ("LeftUpLeg", "Chest", False)
    assert not any(bone.keys() for bone in (*armature.data.bones, *armature.pose.bones))
    assert_walks(play(armature, roles), clip)


def test_an_fbx_clip_of_empties_is_read(tmp_path, scene):
    clip, items = sway(stranger()), []
    top = bpy.data.objects.new("Reference", None)
    top.rotation_euler.x, top.scale = np.pi / 2, [0.01] * 3
    scene.collection.objects.link(top)
    for joint, name in enumerate(clip.skeleton.names):
        scene.collection.objects.link(item := bpy.data.objects.new(name, None))
        item.parent, item.rotation_mode = items[clip.skeleton.parents[joint]] if joint else top, "QUATERNION"
        items.append(item)
        for frame in range(clip.frames + 1):  # It rests on frame 0, which is shown but not exported.
            moves = frame and not joint
            item.location = 100 * (clip.root_positions[frame - 1] if moves else clip.skeleton.offsets[joint])
            turn = clip.rotations[frame - 1, joint] if frame else about(Y, 0)
            item.rotation_quaternion = np.roll(to_quaternions(turn), 1)
            item.keyframe_insert("location", frame=frame)
            item.keyframe_insert("rotation_quaternion", frame=frame)
    scene.frame_end = clip.frames
    scene.frame_set(0)
    importing.enable_add_on(path := tmp_path / "capture.fbx")
    options = {"bake_anim_use_all_actions": False, "bake_anim_use_nla_strips": False, "bake_anim_simplify_factor": 0}
    bpy.ops.export_scene.fbx(filepath=str(path), **options)

    assert_same_motion(read(path), clip)
    assert_same_motion(read(path, "1"), clip)
    with pytest.raises(KinemimeError, match=r'no animation "Run". Choose from "Scene"'):
        read(path, "Run")


@pytest.mark.parametrize("ending", [".blend", ".glb", ".fbx"])
def test_the_humanoid_is_taken_and_two_are_told_apart_by_name(tmp_path, scene, ending):
    def saved(name):
        importing.enable_add_on(path := tmp_path / f"{name}{ending}")
        write = {".glb": bpy.ops.export_scene.gltf, ".fbx": bpy.ops.export_scene.fbx}.get(ending)
        options = {".blend": {"copy": True}, ".fbx": {"add_leaf_bones": False}}
        (write or bpy.ops.wm.save_as_mainfile)(filepath=str(path), **options.get(ending, {}))
        return path

    (hair := Body()).chain("hair", None, np.linspace([0, 1.7, 0], [0, 1.2, -0.2], 4))
    hair.armature().name, scene.frame_end = "A ponytail", 6
    (hero := humanoid(lacks=["fingers"]).armature()).name = "Hero"
    kinemime.animate(hero, walk(6))
    one = saved("one")
    (child := humanoid(legs=0.6, lacks=["fingers"]).armature()).name = "Child"
    resting = saved("resting")
    kinemime.animate(child, walk(6))
    two = saved("two")

    assert importing.open_armature(one).name == "Hero" and read(one).frames == 6
    if ending != ".fbx":  # Its exporter keys every armature.
        assert SourceMotion(read(resting)).figure.leg_length == pytest.approx(0.84, abs=1e-3)
    assert SourceMotion(read(two, armature="child")).figure.leg_length == pytest.approx(0.504, abs=1e-3)
    for attempt in (lambda: importing.open_armature(resting), lambda: read(two)):
        with pytest.raises(KinemimeError, match=r'2 humanoid armatures: "Child", "Hero". Choose one with armature'):
            attempt()
    with pytest.raises(KinemimeError, match=r'no armature "Dog". Choose from "A ponytail", "Child", "Hero"'):
        importing.open_armature(two, name="Dog")


@pytest.mark.filterwarnings("ignore:two.blend has 2 animations")
def test_every_front_end_passes_the_armatures_name_on(tmp_path, addon):
    empty_scene()
    for name, frames in (("Hero", 6), ("Child", 4)):
        (armature := humanoid(lacks=["fingers"]).armature()).name = name
        kinemime.animate(armature, walk(frames))
    bpy.ops.wm.save_as_mainfile(filepath=str(two := tmp_path / "two.blend"), copy=True)
    armature.select_set(True)
    bpy.ops.kinemime.retarget(clip=str(two), armature="Hero")
    assert lookup.read_clip(armature).frames == 6 and kinemime.load(two, armature="Child").frames == 4
    bpy.data.objects.remove(armature)
    bpy.ops.wm.save_as_mainfile(filepath=str(one := tmp_path / "one.blend"), copy=True)
    jobs = 'clip = "two.blend"\nrig = "two.blend"\narmature = "Hero"\nsource_armature = "Child"\noutput = "a.blend"'
    (tmp_path / "jobs.toml").write_text(
        f'[[job]]\n{jobs}\n[[job]]\nclip = "two.blend"\narmature = "Child"\noutput = "b.npz"'
    )

    assert not kinemime.bake(tmp_path / "jobs.toml")["failed"]
    assert (
        cli.main(["retarget", str(two), "--rig", str(one), "--armature", "Child", "-o", str(tmp_path / "c.blend")]) == 0
    )
    kinemime.save(walk(4), tmp_path / "d.blend", rig=two, armature="Hero")

    assert formats.read(tmp_path / "b.npz").frames == 4
    assert [read(tmp_path / f"{name}.blend", armature="Hero").frames for name in "acd"] == [4, 4, 4]
