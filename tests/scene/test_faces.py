"""A take's face on the user's own shape keys and eye bones, and in files."""

from dataclasses import replace

import bpy
import kinemime
import numpy as np
import pytest
from kinemime.motion.clip import noted
from kinemime.motion.rotations import about, to_quaternions
from kinemime.scene.actions import faces
from kinemime.scene.capture import poses
from kinemime.scene.export import exporters
from kinemime.scene.export.played_takes import ExportedTake
from kinemime.scene.files import gltf_files, importing
from kinemime.scene.takes import add, take_list
from numpy.testing import assert_allclose
from scene.test_character_files import human_bones, nodes_of, read, write_glb
from support.rig_builders import Y, Z, empty_scene, humanoid, play, walk
from support.sample_clips import stranger, sway

RAMP = np.linspace(0, 1, 12)
PLAIN = walk(12)
CLIP = replace(PLAIN, face={"eyeBlinkLeft": RAMP, "jawOpen": RAMP[::-1], "eyeLookOutLeft": RAMP / 2})
BODY = humanoid("A", lacks=["fingers"], extras=["face"])
BODY.names |= {"left.eye.1": "mixamorig:LeftEye", "right.eye.1": "mixamorig:RightEye"}


def add_mesh(armature, *names):
    mesh = bpy.data.meshes.new("Face")
    mesh.from_pydata([(0, 0, 1.6), (0.1, 0, 1.6), (0, 0, 1.7)], [], [(0, 1, 2)])
    bpy.context.scene.collection.objects.link(item := bpy.data.objects.new("Face", mesh))
    item.parent = item.modifiers.new("Skin", "ARMATURE").object = armature
    item.vertex_groups.new(name=armature.data.bones[0].name).add([0, 1, 2], 1, "REPLACE")
    for number, name in enumerate(("Basis", *names)):
        key = item.shape_key_add(name=name, from_mix=False)
        key.value, key.data[number % 3].co.y = 0, 0.02 * number
    return mesh.shape_keys.key_blocks


@pytest.fixture
def armature():
    empty_scene()
    return BODY.armature(rolls=1)


@pytest.fixture
def keys(armature):
    return add_mesh(armature, "eyeBlink_L", "eyeBlink_R", "jawOpen", "mouthSmile_L", "Fat")


def values(key, frames=range(1, 13)):
    return np.array([(bpy.context.scene.frame_set(frame), key.value)[1] for frame in frames])


def animate(key, start, end):
    for frame, key.value in ((1, start), (12, end)):
        key.keyframe_insert("value", frame=frame)
    return values(key)


def test_every_mesh_plays_the_face_without_python_and_it_goes_with_its_take(armature, keys, tmp_path, capfd):
    teeth, keys["jawOpen"].value = add_mesh(armature, "Fcl_MTH_A"), 0.25
    take = add.add(armature, CLIP)
    assert not take.report.warnings
    assert_allclose(values(teeth["Fcl_MTH_A"]), RAMP[::-1], atol=1e-6)

    add.add(armature, PLAIN)
    assert_allclose([values(keys["eyeBlink_L"]), values(keys["jawOpen"]) - 0.25], 0)
    take_list.assign(armature, take.action)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "face.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "face.blend"), use_scripts=False)
    armature, keys = bpy.data.objects["Rig"], bpy.data.meshes["Face"].shape_keys.key_blocks
    assert_allclose([values(keys["eyeBlink_L"]), values(keys["jawOpen"])], [RAMP, RAMP[::-1]], atol=1e-6)

    take_list.delete(armature, armature.animation_data.action)
    assert not keys.id_data.animation_data.drivers and not any(bone.keys() for bone in armature.pose.bones)
    assert [key.value for key in keys[1:]] == [0, 0, 0.25, 0, 0]
    assert "cycle" not in "".join(capfd.readouterr())


def test_the_users_own_animation_and_drivers_stay(addon, armature, keys):
    blink, smile = animate(keys["eyeBlink_L"], 0.8, 0.1), animate(keys["mouthSmile_L"], 0, 1)
    keys["jawOpen"].driver_add("value").driver.expression = "0.5"

    take = add.add(armature, CLIP)
    assert take.report.warnings == ('The shape keys "jawOpen" keep their own drivers, so the take does not move them.',)
    assert_allclose([values(key) for key in keys[1:5]], [RAMP, 0 * RAMP, 0.5 + 0 * RAMP, smile], atol=1e-6)
    armature.animation_data.action = None
    assert_allclose(values(keys["eyeBlink_L"]), blink, atol=1e-6)

    own, keys.id_data.animation_data.action = keys.id_data.animation_data.action, None
    assert np.ptp(values(keys["eyeBlink_L"])) == 0
    keys.id_data.animation_data.action = own
    assert_allclose(values(keys["eyeBlink_L"]), blink, atol=1e-6)
    take_list.delete(armature, take.action)
    assert [each.driver.expression for each in keys.id_data.animation_data.drivers] == ["0.5"]


def test_the_nla_and_another_character_play_it(armature, keys):
    action = add.add(armature, CLIP).action
    take_list.push_to_nla(armature, add.add(armature, PLAIN).action, 1)
    take_list.push_to_nla(armature, action, 21)
    assert_allclose(values(keys["jawOpen"], [*range(21, 33), 21, 5]), [*RAMP[::-1], 1, 0], atol=1e-6)

    theirs = add_mesh(other := BODY.armature(rolls=1), "Blink")
    take_list.assign(other, action)
    assert_allclose(values(theirs["Blink"]), RAMP / 2, atol=1e-6)


def test_edits_of_a_take_edit_its_face(armature, keys):
    source = add.add(armature, CLIP).action

    kinemime.edit(armature, range=(3, 9), speed=2, mirror=True)
    assert_allclose(values(keys["eyeBlink_R"], range(1, 5)), RAMP[2:9:2], atol=1e-6)
    assert not values(keys["eyeBlink_L"]).any()
    take_list.assign(armature, source)
    assert not values(keys["eyeBlink_R"]).any()
    kinemime.reduce(armature)
    assert len(faces.curves(armature)["eyeBlinkLeft"].keyframe_points) == 2
    assert_allclose(kinemime.load(armature.animation_data.action).face["eyeBlinkLeft"], RAMP, atol=0.011)
    kinemime.edit(armature, loop=True)
    first, *between, last = values(keys["eyeBlink_L"], range(1, round(armature.animation_data.action.frame_end) + 1))
    assert first == pytest.approx(last) and max(between) > first + 0.1
    add.add(armature, PLAIN)
    kinemime.edit(armature, layer=CLIP, parts=["head"])
    assert_allclose(values(keys["jawOpen"]), RAMP[::-1], atol=1e-6)


@pytest.mark.parametrize(("shapes", "degrees"), [(["jawOpen"], 15), (["lookLeft", "lookRight"], 0)])
def test_eye_bones_follow_the_gaze_where_no_shapes_do(armature, shapes, degrees):
    add_mesh(armature, *shapes)
    add.add(armature, CLIP)

    turns = play(armature, BODY.names, [12]).turn
    assert_allclose(turns["head"][0].T @ turns["left.eye.1"][0] @ Z, about(Y, np.radians(degrees)) @ Z, atol=1e-4)
    assert_allclose(turns["head"], turns["right.eye.1"], atol=1e-4)


def test_an_eye_that_aims_at_a_control_is_turned_by_that():
    body = humanoid(extras=["face"])
    body.names["left.eye.1"], eye = "eye.L", body.bones["left.eye.1"][1]
    body.add("target", "head", eye + 0.3 * Z, eye + 0.4 * Z, role=False)
    empty_scene()
    aim = (armature := body.armature()).pose.bones["eye.L"].constraints.new("DAMPED_TRACK")
    aim.target, aim.subtarget = armature, body.names["target"]

    add.add(armature, CLIP)

    turns = play(armature, body.names, [12]).turn
    assert_allclose(turns["head"][0].T @ turns["left.eye.1"][0] @ Z, about(Y, np.radians(15)) @ Z, atol=1e-4)


def test_a_face_that_is_carried_on_relaxes(armature, keys):
    add.add(armature, CLIP)
    faces.relax(armature, 12, 30)

    blink = values(keys["eyeBlink_L"], range(1, 31))
    assert_allclose(blink[:12], RAMP, atol=1e-6)
    assert blink[12] > 0.9 and not blink[20:].any()


def test_a_character_without_a_face_or_fingers_gets_one_note(armature):
    add_mesh(armature, "Fat")

    (note,) = add.add(armature, noted(CLIP, fingers=True)).report.warnings
    assert "no finger bones and no shape keys" in note
    assert not add.add(armature, PLAIN).report.warnings


def test_a_pose_sets_the_shape_keys_themselves(armature, keys):
    poses.put(armature, CLIP[8:9], key=False)

    assert_allclose(values(keys["eyeBlink_L"]), RAMP[8], atol=1e-6)
    assert not keys.id_data.animation_data.drivers
    assert poses.shown_by(armature, CLIP.origin).face["jawOpen"] == pytest.approx(RAMP[3])


@pytest.mark.parametrize("ending", [".glb", ".fbx"])
def test_a_file_gives_back_the_face_of_each_animation(armature, keys, tmp_path, ending):
    clips = {"Blink": CLIP, "Plain": PLAIN, "Smile": replace(PLAIN, face={"mouthSmileLeft": RAMP})}
    takes = [ExportedTake(add.add(armature, clip).action, name) for name, clip in clips.items()]
    path = tmp_path / f"face{ending}"

    assert not exporters.export(armature, takes, path, path)["warnings"]

    for name, clip in clips.items():
        found = read(path, name).face
        assert found.keys() == clip.face.keys()
        for weight, curve in clip.face.items():
            assert_allclose(found[weight], curve, atol=1e-3)


def test_the_users_own_shape_key_animation_is_read_as_a_face(armature, keys):
    keys["jawOpen"].value = 0.3
    add.add(armature, PLAIN)
    assert not kinemime.load(armature).face

    smile = animate(keys["mouthSmile_L"], 0, 1)
    assert_allclose(kinemime.load(armature).face["mouthSmileLeft"], smile, atol=1e-6)


def test_a_vrma_clip_has_its_expressions_and_gaze(tmp_path):
    document, data = nodes_of({"Sway": sway(stranger())})
    animation, first = document["animations"][0], len(document["nodes"])
    tracks = {"translation": np.outer(RAMP, [1, 0, 0]), "rotation": to_quaternions(about(Y, np.radians(30) * RAMP))}
    for node, (path, track) in enumerate(tracks.items(), first):
        document["nodes"].append({})
        document["scenes"][0]["nodes"].append(node)
        document["bufferViews"].append({"buffer": 0, "byteOffset": len(data), "byteLength": 4 * track.size})
        view, data = len(document["accessors"]), data + track.astype("<f4").tobytes()
        document["accessors"].append(
            {"bufferView": view, "componentType": 5126, "count": 12, "type": f"VEC{track.shape[1]}"}
        )
        animation["channels"].append({"sampler": len(animation["samplers"]), "target": {"node": node, "path": path}})
        animation["samplers"].append({"input": 0, "output": view})
    document["buffers"][0]["byteLength"] = len(data)
    face = {"expressions": {"preset": {"blinkRight": {"node": first}}}, "lookAt": {"node": first + 1}}
    bones = human_bones({"nodes": document["nodes"][:first]})
    document["extensions"] = {"VRMC_vrm_animation": {"humanoid": {"humanBones": bones}, **face}}

    found = read(write_glb(tmp_path / "face.vrma", document, data)).face

    assert found.keys() == {"eyeBlinkRight", "eyeLookOutLeft", "eyeLookInRight"}
    assert_allclose(list(found.values()), [RAMP] * 3, atol=1e-4)


@pytest.mark.parametrize("version", ["0.x", "1.0"])
def test_a_vrm_characters_table_names_its_shapes(armature, tmp_path, version):
    add_mesh(armature, "lid", "wink2")
    importing.enable_add_on(path := tmp_path / "hero.glb")
    bpy.ops.export_scene.gltf(filepath=str(path))
    document, chunks = gltf_files.split(path.read_bytes())
    node = next(number for number, node in enumerate(document["nodes"]) if "mesh" in node)
    group = {"name": "Wink", "presetName": "blink_l", "binds": [{"mesh": 0, "index": 1, "weight": 50}]}
    preset = {"blinkLeft": {"morphTargetBinds": [{"node": node, "index": 1, "weight": 0.5}]}}
    old, new = {"blendShapeMaster": {"blendShapeGroups": [group]}}, {"expressions": {"preset": preset}}
    document["extensions"] = {"VRM": old} if version == "0.x" else {"VRMC_vrm": new}
    (path := tmp_path / "hero.vrm").write_bytes(gltf_files.joined(document, chunks))

    add.add(importing.open_armature(path), CLIP)

    assert_allclose(values(bpy.data.shape_keys[0].key_blocks["wink2"]), RAMP / 2, atol=1e-6)
