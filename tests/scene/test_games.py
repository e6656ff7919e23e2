"""Files for game engines, checked by importing them again, by their own records and by Khronos's validator."""

import json
import shutil
import struct
import subprocess
from dataclasses import replace

import bpy  # isort: skip  # It puts addon_utils on the path.
import addon_utils
import kinemime
import numpy as np
import pytest
from kinemime import cli
from kinemime.errors import KinemimeError
from kinemime.motion import formats
from kinemime.motion.skeleton import built_in
from kinemime.panels.export import KINEMIME_PT_export
from kinemime.scene.export import game_engines
from kinemime.scene.files import animations, importing
from kinemime.scene.files.output import NamedClip, Output
from kinemime.scene.files.sources import load_clip
from kinemime.scene.rigs import mannequin
from kinemime.scene.takes import take_list
from mathutils import Matrix
from numpy.testing import assert_allclose
from support.layouts import draw
from support.rig_builders import empty_scene, humanoid, play, walk
from support.sample_clips import stranger, sway

PRESETS = [("unity", ".fbx"), ("unreal", ".fbx"), ("godot", ".glb")]
VALIDATE = """
require("gltf-validator").validateBytes(new Uint8Array(require("fs").readFileSync(process.argv[1])))
    .then(report => console.log(JSON.stringify(report.issues.messages)))
"""


@pytest.fixture(autouse=True)
def scene():
    return empty_scene()


def loop():
    clip = walk(37)
    clip.rotations[-1], clip.contacts[-1] = clip.rotations[0], clip.contacts[0]
    return replace(clip, origin=replace(clip.origin, settings={"loop": True}))


def hero(matrix=None):
    """A rootless rig that is sized in centimetres, with a skin that has a shape key, and a sword in its hand."""
    body = humanoid(lacks=("root", "fingers"))
    body.add("ik_foot_root", None, [0, 0, 0], [0, 0.1, 0], role=False)
    body.add("ik_hand_root", None, [0, 0, 0], [0, 0.1, 0], role=False)
    for side in ("left", "right"):
        for part in ("foot", "hand"):
            body.add(f"ik_{part}_{side[0]}", f"ik_{part}_root", *body.bones[f"{side}.{part}"][1:], role=False)
    body.names |= {key: key for key in body.names if key.startswith("ik_")}
    armature = body.armature(matrix)
    armature.data.transform(Matrix.Scale(100, 4))
    armature.scale = [0.01] * 3
    heads = [bone.tail_local for bone in armature.data.bones]
    skin = bpy.data.objects.new("Skin", bpy.data.meshes.new("Skin"))
    skin.data.from_pydata(heads, [], [(i, (i + 1) % len(heads), (i + 2) % len(heads)) for i in range(len(heads))])
    for number, bone in enumerate(armature.data.bones):
        is_body = not bone.name.startswith("ik_")
        name = bone.name if is_body else body.names["hips"]
        (skin.vertex_groups.get(name) or skin.vertex_groups.new(name=name)).add([number], 1, "REPLACE")
    skin.shape_key_add(name="Basis")
    skin.shape_key_add(name="Smile").value = 0
    skin.data.shape_keys.key_blocks["Smile"].data[0].co.x += 5
    skin.modifiers.new("Armature", "ARMATURE").object = skin.parent = armature
    bpy.context.scene.collection.objects.link(skin)
    bpy.ops.mesh.primitive_cone_add(vertices=3, depth=60, radius1=3, location=(1, 2, 3), rotation=(1, 0, 0))
    sword = bpy.context.object
    sword.name, sword.parent, sword.parent_type, sword.parent_bone = "Sword", armature, "BONE", body.names["right.hand"]
    return armature, body.names


def opened(path, take, fps=30):
    armature = importing.open_armature(path, fps)
    animations.choose(path, armature, take)
    return armature


def replayed(armature, names):
    first, last = map(round, armature.animation_data.action.frame_range)
    return play(armature, names, range(first, last + 1))


def vertices():
    graph = bpy.context.evaluated_depsgraph_get()
    shown = [bpy.data.objects[name].evaluated_get(graph) for name in ("Skin", "Sword")]
    return np.array([item.matrix_world @ vertex.co for item in shown for vertex in item.data.vertices])


def glb_document(path):
    data = path.read_bytes()
    return json.loads(data[20 : 20 + struct.unpack_from("<I", data, 12)[0]])


def fbx_records(path):
    """The file's own settings, and the properties of each node by name."""
    importing.enable_add_on(path)
    from io_scene_fbx import parse_fbx

    def properties(element):
        (table,) = (each for each in element.elems if each.id == b"Properties70")
        return {each.props[0].decode(): each.props[4:] for each in table.elems}

    sections = {each.id: each for each in parse_fbx.parse(str(path))[0].elems}
    nodes = [each for each in sections[b"Objects"].elems if each.id == b"Model"]
    named = {node.props[1].partition(b"\0")[0].decode(): properties(node) for node in nodes}
    return properties(sections[b"GlobalSettings"]), named


@pytest.mark.parametrize(("engine", "ending"), [*PRESETS, ("unreal", ".glb"), ("godot", ".fbx")])
def test_takes_come_back_by_name_with_skin_and_props_and_the_open_file_stays(tmp_path, scene, engine, ending):
    scene.render.fps = 24
    armature, names = hero()
    takes = [kinemime.animate(armature, clip) for clip in (walk(20), sway(frames=9))]
    takes[0].name, takes[1].name = "walk / ahead", "качаться"
    body, wanted = {key: name for key, name in names.items() if not key.startswith("ik_")}, []
    for take in takes:
        take_list.assign(armature, take)
        wanted.append((replayed(armature, body).joints(), vertices()))
    armature.location.xy, armature.rotation_euler.z = (5, -3), 2  # Its place in the scene is not exported.
    before = list(bpy.data.objects), list(bpy.data.actions), armature.animation_data.action, bpy.data.filepath

    report = kinemime.export(armature, path := tmp_path / f"hero{ending}", engine=engine, takes=takes)

    assert (list(bpy.data.objects), list(bpy.data.actions), takes[1], bpy.data.filepath) == before
    others = {("unity", ".fbx"): ["hero.fbx.meta"], ("unreal", ".fbx"): ["hero_качаться.fbx"]}.get((engine, ending), [])
    assert {file.name for file in tmp_path.iterdir()} == {path.name, "hero.json", *others}
    assert ([clip["name"] for clip in report["clips"]], report["warnings"]) == (["walk_ahead", "качаться"], [])
    for clip, (joints, points) in reversed(list(zip(report["clips"], wanted, strict=True))):
        armature = opened(tmp_path / clip["file"], clip["name"], 24)
        played = replayed(armature, names)
        assert_allclose(np.stack([played.head[key] for key in body], 1), joints, atol=1e-3)
        if clip["file"] == path.name:
            assert np.linalg.norm(vertices()[:, None] - points, axis=-1).min(0).max() < 1e-3
        for key in ("foot_l", "foot_r", "hand_l", "hand_r"):
            limb = f"{'left' if key[-1] == 'l' else 'right'}.{key[:4]}"
            assert_allclose(played.head[f"ik_{key}"], played.head[limb], atol=1e-3)
            assert_allclose(played.turn[f"ik_{key}"], played.turn[limb], atol=1e-3)
    assert [bone.name for bone in armature.data.bones if not bone.parent] == ["root"]
    assert "Smile" in bpy.data.objects["Skin"].data.shape_keys.key_blocks


@pytest.mark.parametrize(
    ("engine", "up", "centimetres", "top"), [("unity", 1, 100, "Rig"), ("unreal", 2, 1, "Armature")]
)
def test_an_fbx_has_the_engines_units_and_axes_and_rests_with_no_turn_or_scale(tmp_path, engine, up, centimetres, top):
    armature, names = hero(Matrix.Rotation(np.pi, 4, "Z"))
    kinemime.animate(armature, walk(5))

    kinemime.export(armature, tmp_path / "hero.fbx", engine=engine)

    settings, nodes = fbx_records(tmp_path / "hero.fbx")
    assert (settings["UpAxis"], settings["UnitScaleFactor"]) == ([up], [pytest.approx(centimetres)])
    for name in (top, "root", "Skin"):
        assert_allclose([nodes[name].get(f"Lcl {kind}", [0] * 3) for kind in ("Rotation", "Translation")], 0, atol=1e-3)
    assert_allclose([node.get("Lcl Scaling", [1] * 3) for node in nodes.values()], 1, atol=1e-4)
    assert_allclose(nodes[names["hips"]]["Lcl Translation"], np.eye(3)[up] * 97 / centimetres, atol=1 / centimetres)


def test_the_root_carries_the_travel_and_the_list_gives_speed_and_footfalls(tmp_path):
    entries = [NamedClip("walk", loop()), NamedClip("spot", loop(), in_place=True), NamedClip("once", walk(75))]

    report = Output(path := tmp_path / "set.glb", engine="godot").write_all(entries)

    listing = json.loads((tmp_path / "set.json").read_text("utf-8"))
    assert [listing[key] for key in ("version", "file", "fps", "root_bone")] == [1, "set.glb", 30, "root"]
    assert [clip["name"] for clip in listing["clips"]] == ["walk", "spot", "once"]
    names = [clip["name_in_file"] for clip in listing["clips"]]
    assert names == [clip["action"] for clip in report["clips"]] == ["walk-loop", "spot-loop", "once"]
    assert {animation["name"] for animation in glb_document(path)["animations"]} == set(names)
    assert all(clip["retarget"]["limb_match"] > 0.99 for clip in report["clips"])
    falls = [{"left": [0], "right": [0.6]}] * 2 + [{"left": [1.2, 2.4], "right": [0.6, 1.8]}]
    for clip, times in zip(listing["clips"], falls, strict=True):
        assert (clip["speed_m_s"], clip["direction_deg"]) == (pytest.approx(0.75, abs=0.02), pytest.approx(0, abs=1))
        assert clip["footfalls"] == {side: pytest.approx(each, abs=0.034) for side, each in times.items()}
        played = replayed(opened(path, clip["name_in_file"]), {"root": "root", "hips": "Hips"})
        assert_allclose(played.head["root"][-1], [0, 0, 0.75 * clip["seconds"] * clip["root_motion"]], atol=0.02)
        assert_allclose(played.head["root"][:, 1], 0, atol=1e-5)
        assert np.ptp((played.head["hips"] - played.head["root"])[:, 0]) > 0.03  # The sway stays with the hips.
    assert [clip["root_motion"] for clip in listing["clips"]] == [True, False, True]


def test_the_list_gives_a_direction_as_it_was_asked_for(tmp_path):
    aside = kinemime.edit(loop(), loop=True, loop_speed=0.8, direction=30)

    listed = kinemime.save(aside, tmp_path / "aside.glb", engine="godot")["animation"]

    assert listed["direction_deg"] == pytest.approx(30, abs=1)
    assert listed["velocity_m_s"] == pytest.approx({"forward": 0.69, "right": -0.4}, abs=0.02)


def test_speed_and_footfalls_are_found_in_any_action_that_walks_on_the_spot(tmp_path):
    armature, _ = hero()
    take = kinemime.animate(armature, walk(75), root_motion="in_place")
    for key in list(take.keys()):
        del take[key]

    (clip,) = kinemime.export(armature, tmp_path / "spot.glb", engine="godot")["clips"]

    assert (clip["speed_m_s"], clip["root_motion"]) == (pytest.approx(0.75, rel=0.05), False)
    assert clip["footfalls"]["right"] == pytest.approx([0.6, 1.8], abs=0.07)


def test_rigify_comes_out_as_its_deform_bones_in_one_tree(tmp_path):
    addon_utils.enable("rigify", default_set=True)
    bpy.ops.object.armature_basic_human_metarig_add()
    bpy.ops.pose.rigify_generate()
    armature = bpy.context.object
    kinemime.animate(armature, walk(12), root_motion="root")
    names = {bone.name: bone.name for bone in armature.data.bones if bone.use_deform or bone.name == "root"}
    wanted = replayed(armature, names).joints()

    for engine, ending in PRESETS:
        kinemime.export(armature, tmp_path / f"{engine}{ending}", engine=engine)

    for engine, ending in PRESETS:
        armature = opened(tmp_path / f"{engine}{ending}", "a_person_walks")
        parents = {bone.name: bone.parent and bone.parent.name for bone in armature.data.bones}
        assert parents.keys() == names.keys() and [name for name in parents if not parents[name]] == ["root"]
        assert [name for name in parents if parents[name] == "root"] == ["DEF-spine"]
        assert [parents[f"DEF-{name}.L"] for name in ("thigh", "upper_arm")] == ["DEF-spine", "DEF-shoulder.L"]
        assert_allclose(replayed(armature, names).joints(), wanted, atol=1e-3)


@pytest.mark.parametrize("ending", [".blend", ".glb", ".fbx"])
def test_several_clips_go_into_one_file_and_each_can_be_picked_from_it(tmp_path, capsys, ending):
    mannequin.add(bpy.context.scene, built_in("soma30"))
    bpy.ops.wm.save_as_mainfile(filepath=str(rig := tmp_path / "rig.blend"))
    clips, path = {"walk": walk(6), "sway": sway(frames=9)}, tmp_path / f"both{ending}"
    for name, clip in clips.items():
        formats.write(clip, tmp_path / f"{name}.npz")
    inputs = [str(tmp_path / f"{name}.npz") for name in clips]

    assert cli.main(["retarget", *inputs, "--rig", str(rig), "-o", str(path)]) == 0

    for name, clip in clips.items():
        assert cli.main(["convert", str(path), "--animation", name, "-o", str(tmp_path / "one.npz")]) == 0
        assert_allclose(
            formats.read(tmp_path / "one.npz").root_positions[:, ::2], clip.root_positions[:, ::2], atol=0.02
        )
    assert "animations" not in capsys.readouterr().err
    with pytest.raises(KinemimeError, match=r'no animation "run". Choose from "sway", "walk"'):
        load_clip(path, animation="run")


def test_the_button_exports_what_is_ticked(tmp_path, addon):
    armature, _ = hero()
    for name in ("Idle", "Walk", "Run"):
        kinemime.animate(armature, walk(20)).name = name
    bpy.context.scene.kinemime_delivery.engine = "godot"
    assert "Export Active Take" in draw(KINEMIME_PT_export)
    bpy.data.actions["Idle"].kinemime_export = bpy.data.actions["Walk"].kinemime_export = True
    assert "Export 2 Ticked" in draw(KINEMIME_PT_export)

    bpy.ops.kinemime.export_game(filepath=str(tmp_path / "hero.glb"), in_place=True)

    clips = json.loads((tmp_path / "hero.json").read_text("utf-8"))["clips"]
    assert [(clip["name"], clip["root_motion"]) for clip in clips] == [("Idle", False), ("Walk", False)]
    assert (
        clips[0]["speed_m_s"] > 0.6 and load_clip(tmp_path / "hero.glb", animation="2").root_positions.max(0)[2] < 0.1
    )


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("hero.blend", {}, r"for Unity: give a name that ends in \.fbx or \.glb"),
        ("hero.fbx", {"engine": "source"}, "Choose from unity, unreal, godot"),
        ("hero.fbx", {"takes": []}, "no take"),
        ("hero.fbx", {"takes": ["Jump"]}, 'no action named "Jump"'),
        ("hero.fbx", {"takes": ["Empty"]}, "does not move the bones"),
        ("taken.fbx", {}, r"taken\.json: it is a folder"),
    ],
)
def test_a_bad_export_is_refused_and_writes_nothing(tmp_path, name, options, cause):
    (tmp_path / "taken.json").mkdir()
    armature = humanoid().armature()
    kinemime.animate(armature, walk(3))
    bpy.data.actions.new("Empty")

    with pytest.raises(KinemimeError, match=cause):
        kinemime.export(armature, tmp_path / name, **{"engine": "unity"} | options)
    assert [file.name for file in tmp_path.iterdir()] == ["taken.json"]


def test_a_json_file_of_the_users_is_not_written_over(tmp_path):
    (tmp_path / "hero.json").write_text('{"format": "kinemime-bone-map"}')

    with pytest.raises(KinemimeError, match=r"hero\.json.*is another kind of file"):
        Output(tmp_path / "hero.fbx", engine="unity").write(walk(3))
    assert [file.read_text() for file in tmp_path.iterdir()] == ['{"format": "kinemime-bone-map"}']


def test_names_suit_an_engine_and_stay_apart():
    names = ["a/b", "A:B", "", "run_loop", "ж" * 99]

    found = game_engines.animation_names(game_engines.ENGINES["godot"], names, [False, False, False, True, False])

    assert found == ["a_b", "A_B_2", "Take", "run", "ж" * 25]


def test_no_script_of_a_rigs_file_runs(tmp_path):
    armature, marker = mannequin.add(bpy.context.scene, stranger()), tmp_path / "ran"
    touch = f"open({str(marker)!r}, 'w') and 0"
    kinemime.animate(armature, sway(stranger(), 3))
    script = bpy.data.texts.new("start.py")
    script.write(touch)
    script.use_module = True
    armature["pull"] = 0.0
    armature.driver_add('["pull"]').driver.expression = touch
    bpy.ops.wm.save_as_mainfile(filepath=str(rig := tmp_path / "hero.blend"))
    empty_scene()
    marker.unlink(missing_ok=True)  # This process trusts its own drivers.

    for _ in range(2):  # A kept Blender that has made a mannequin must be as wary.
        Output(tmp_path / "take.glb", rig=rig, engine="godot", reduce=1).write(load_clip(rig))
        Output(tmp_path / "plain.glb").write(sway(stranger(), 2))

    assert not marker.exists()


def test_khronos_finds_no_error_in_any_kind_of_glb(tmp_path):
    """The validator is looked for as node does, so NODE_PATH can name the folder that holds it."""
    node = shutil.which("node")
    if (
        not node
        or subprocess.run([node, "-e", "require('gltf-validator')"], capture_output=True, check=False).returncode
    ):
        pytest.skip("needs node and the package gltf-validator")
    hero()
    bpy.ops.wm.save_as_mainfile(filepath=str(rig := tmp_path / "hero.blend"))
    entries = [NamedClip("walk", walk(5)), NamedClip("sway", sway(frames=3))]

    for options in (
        {},
        {"rig": rig},
        *({"rig": rig, "engine": engine} for engine in game_engines.ENGINES),
        {"engine": "godot"},
    ):
        Output(tmp_path / "take.glb", **options).write_all(entries)

        run = subprocess.run([node, "-e", VALIDATE, tmp_path / "take.glb"], capture_output=True, check=True)
        faults = {message["code"] for message in json.loads(run.stdout) if message["severity"] < 2}
        assert faults <= {"NODE_SKINNED_MESH_NON_ROOT"}  # A warning that every skin from Blender's exporter earns.
