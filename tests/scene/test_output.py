"""Characters in GLB, FBX and .blend files, checked by opening them again in Blender."""

import json
import subprocess
import sys
from dataclasses import replace

import bpy  # isort: skip  # It puts addon_utils on the path.
import addon_utils
import kinemime
import numpy as np
import pytest
from kinemime import cli
from kinemime.bodies import figures
from kinemime.errors import KinemimeError
from kinemime.motion import formats
from kinemime.motion.clip import RESEARCH_LICENCE, Origin, with_fingers
from kinemime.motion.rotations import about
from kinemime.motion.skeleton import built_in
from kinemime.scene.files import importing, reading
from kinemime.scene.files.output import Output
from kinemime.scene.files.sources import load_clip
from kinemime.scene.headless import tasks
from kinemime.scene.rigs import mannequin
from numpy.testing import assert_allclose
from PIL import Image
from support.sample_clips import stranger, sway

Z_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])


@pytest.fixture(autouse=True)
def scene():
    bpy.ops.wm.read_homefile(use_empty=True)
    return bpy.context.scene


def write_here(clip, path, rig=None, bone_map=None, in_place=False):
    """What `Output.write` has a second Blender do, without the wait for one to start."""
    formats.write(clip, source := path.with_name("source.npz"))
    (temp_path := path.parent / "temp" / path.name).parent.mkdir(exist_ok=True)
    entry = {"name": None, "source": str(source), "roles": {}, "in_place": in_place, "reduce": None}
    report = tasks.write([entry], str(temp_path), str(path), rig and str(rig), bone_map, None, None)
    temp_path.replace(path)
    return report["clips"][0] | report


def played(armature, names):
    """The bones' heads [frames, bones, 3] over the assigned action, Y up and in metres."""
    first, last = map(round, armature.animation_data.action.frame_range)
    scene, places = bpy.context.scene, []
    for frame in range(first, last + 1):
        scene.frame_set(frame)
        places.append([armature.matrix_world @ armature.pose.bones[name].head for name in names])
    return np.array(places) @ Z_UP * scene.unit_settings.scale_length


def skin(armature):
    (body,) = (item for item in bpy.data.objects if item.type == "MESH" and item.find_armature() == armature)
    return body


def saved_rig(path, prepare=lambda armature: None):
    armature = mannequin.add(bpy.context.scene, stranger())
    armature.name = "Hero"
    prepare(armature)
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    return path


@pytest.mark.parametrize("unit_scale", [1, 0.01])
def test_the_mannequin_stands_upright_in_the_scenes_units_and_changes_nothing_else(scene, unit_scale):
    scene.unit_settings.scale_length = unit_scale
    hero = mannequin.add(scene, built_in("g1"))
    bpy.context.view_layer.objects.active = hero
    hero.select_set(True)
    bpy.ops.object.mode_set(mode="POSE")

    armature = mannequin.add(scene, built_in("soma30"))

    soma = built_in("soma77")
    heads = np.array([armature.data.bones[name].head_local for name in soma.names]) * unit_scale
    assert_allclose(heads - heads[0], soma.rest_positions @ Z_UP.T, atol=1e-5)
    heights = np.array([vertex.co.z for vertex in skin(armature).data.vertices]) * unit_scale
    assert (heights.min(), heights.max()) == pytest.approx((0, 1.78), abs=0.01)
    assert not skin(armature).data.validate()
    assert (bpy.context.object, bpy.context.selected_objects, bpy.context.mode) == (hero, [hero], "POSE")
    assert (len(bpy.data.scenes), len(bpy.data.materials)) == (1, 2)


@pytest.mark.parametrize(
    ("skeleton", "ending", "fps"),
    [("soma30", ".glb", 30), ("g1", ".fbx", 60), ("smplx", ".blend", 24), (stranger(), ".glb", 30_000 / 1001)],
)
def test_the_mannequin_does_just_what_the_clip_says(tmp_path, skeleton, ending, fps):
    clip = replace(with_fingers(sway(skeleton, 10, fps)), origin=Origin(prompts=("a person sways",)))

    report = write_here(clip, tmp_path / f"take{ending}")

    armature = importing.open_armature(tmp_path / f"take{ending}", fps)
    render = bpy.context.scene.render
    assert render.fps / render.fps_base == pytest.approx(fps)
    assert_allclose(played(armature, clip.skeleton.names), clip.positions, atol=1e-3)
    assert [report["action"] in action.name for action in bpy.data.actions] == [True]
    assert len(skin(armature).data.materials) == 2
    assert len(bpy.data.objects) == (5 if ending == ".blend" else 2)  # Only a .blend has floor, light and camera.


def test_the_mannequins_blend_file_renders_the_figure(tmp_path):
    write_here(sway(frames=45), tmp_path / "take.blend")
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "take.blend"))
    scene = bpy.context.scene
    assert (scene.frame_start, scene.frame_end) == (1, 45)
    scene.frame_set(45)
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 4, False
    scene.render.resolution_x = scene.render.resolution_y = 64
    scene.render.filepath = str(tmp_path / "still.png")

    bpy.ops.render.render(write_still=True)

    picture = np.array(Image.open(tmp_path / "still.png"), int)
    rows, columns = np.nonzero(picture[..., 0] > picture[..., 2])  # Only the figure is warm.
    assert np.ptp(rows) > 40
    assert columns.mean() == pytest.approx(32, abs=8)


def test_writing_and_reading_leave_the_open_file_alone(tmp_path, scene, file_add_ons_off):
    bpy.ops.mesh.primitive_cube_add()
    scene.render.fps = 24
    clip, output = sway(frames=20, fps=60), Output(tmp_path / "Модели 模型" / "take.FBX")

    output.check(clip.skeleton)
    report = output.write(clip)
    back = load_clip(output.path)

    assert json.loads(json.dumps(report))["retarget"]
    assert list(output.path.parent.iterdir()) == [output.path]
    assert (back.frames, back.fps) == (20, 60)
    joints = [back.skeleton.names.index(name) for name in ("Hips", "LeftHand", "RightFoot")]
    assert_allclose(back.positions[:, joints], clip.positions[:, [0, 14, 74]], atol=2e-3)
    assert (scene.render.fps, list(bpy.data.objects), list(bpy.data.actions)) == (24, [bpy.context.object], [])
    assert not addon_utils.check("io_scene_fbx")[1]


def test_gltf_is_read_at_the_rate_of_its_keys(tmp_path):
    write_here(sway(stranger(), 13, 24), tmp_path / "take.glb")

    reading.read(str(tmp_path / "take.glb"), str(tmp_path / "back.npz"), None, None)

    back = formats.read(tmp_path / "back.npz")
    assert (back.frames, back.fps) == (13, 24)


def test_a_blend_result_is_the_users_file_with_one_more_action(tmp_path, capfd):
    def furnish(armature):
        bpy.context.scene.render.fps, bpy.context.scene.frame_start = 60, 50
        armature.pose.bones["Head"].keyframe_insert("location", frame=3)
        armature.animation_data.action.name = "Nod"
        image = bpy.data.images.new("Skin", 1, 1)
        image.source, image.filepath, image.use_fake_user = "FILE", "//skin.png", True
        script = bpy.data.texts.new("start.py")
        script.write(f"open({str(tmp_path / 'ran')!r}, 'w')")
        script.use_module = True

    rig = saved_rig(tmp_path / "hero.blend", furnish)
    before, result = rig.read_bytes(), tmp_path / "shots" / "one.blend"
    formats.write(sway(frames=30), tmp_path / "sway.bvh")
    capfd.readouterr()

    status = cli.main(["retarget", str(tmp_path / "sway.bvh"), "--rig", str(rig), "-o", str(result), "--json"])

    report = json.loads(capfd.readouterr().out)
    assert (status, report["output"], rig.read_bytes()) == (0, str(result), before)
    assert list(result.parent.iterdir()) == [result]
    assert not (tmp_path / "ran").exists()
    armature = importing.open_armature(result)
    scene = bpy.context.scene
    assert (armature.name, armature.animation_data.action.name) == ("Hero", report["action"])
    assert {action.name for action in bpy.data.actions} == {"Nod", report["action"]}
    assert (scene.render.fps, scene.frame_start, scene.frame_end) == (60, 1, pytest.approx(60, abs=1))
    assert bpy.data.images["Skin"].filepath.replace("\\", "/") == "//../skin.png"
    assert np.ptp(played(armature, ["Hips"])[..., 2]) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("ending", [".glb", ".fbx"])
def test_an_export_holds_the_users_character_in_metres_with_one_take_and_no_scenery(tmp_path, scene, ending):
    def clutter(armature):
        armature.pose.bones["Head"].keyframe_insert("location", frame=300)
        armature.animation_data.nla_tracks.new().strips.new("Old", 1, armature.animation_data.action)
        armature.hide_set(True)
        bpy.ops.mesh.primitive_cube_add()

    scene.unit_settings.scale_length = 0.01
    clip = sway(stranger())

    write_here(clip, tmp_path / f"take{ending}", saved_rig(tmp_path / "hero.blend", clutter))

    armature = importing.open_armature(tmp_path / f"take{ending}")
    assert (set(bpy.data.objects), len(bpy.data.actions)) == ({armature, skin(armature)}, 1)
    assert_allclose(played(armature, clip.skeleton.names), clip.positions, atol=1e-3)


def test_a_crouch_on_rigify_comes_back_from_glb_and_fbx_or_warns(tmp_path):
    addon_utils.enable("rigify", default_set=True)
    bpy.ops.object.armature_basic_human_metarig_add()
    bpy.ops.pose.rigify_generate()
    bpy.context.scene.render.fps = 30
    bpy.ops.wm.save_as_mainfile(filepath=str(rig := tmp_path / "rigify.blend"))  # The metarig is in it too.
    clip = sway("soma30", 3)
    rotations = clip.rotations.copy()
    rotations[:, [22, 26, 24, 28, 1]], rotations[:, [23, 27]] = about([1, 0, 0], -0.7), about([1, 0, 0], 1.4)
    clip = replace(clip, rotations=rotations, root_positions=clip.root_positions - [0, 0.2, 0])
    write_here(clip, tmp_path / "crouch.blend", rig)
    armature = importing.open_armature(tmp_path / "crouch.blend")
    names = [bone.name for bone in armature.data.bones if bone.use_deform]
    wanted = played(armature, names)

    for ending in (".glb", ".fbx"):
        # Not here: Blender 4.2's glTF exporter can crash in a process in which Rigify has generated a rig.
        report = Output(tmp_path / f"crouch{ending}", rig=rig).write(clip)

        armature = importing.open_armature(tmp_path / f"crouch{ending}")
        error = np.linalg.norm(played(armature, names) - wanted, axis=-1).max()
        assert (error > 0.01) == any("cm from where" in warning for warning in report["warnings"])
        assert error < 0.03
        assert "hand_ik.L" not in armature.data.bones


@pytest.mark.parametrize("ending", [".npz", ".blend"])
def test_in_place_takes_the_travel_out(tmp_path, ending):
    clip, path = sway("smplx", 30), tmp_path / f"take{ending}"

    if ending == ".npz":
        Output(path, in_place=True).write(clip)
        hips = formats.read(path).root_positions
    else:
        write_here(clip, path, in_place=True)
        hips = played(importing.open_armature(path), ["pelvis"])[:, 0]

    assert np.abs(hips[:, [0, 2]]).max() < 0.06
    assert_allclose(hips[:, 1], clip.root_positions[:, 1], atol=1e-3)


def test_a_strange_humanoid_gets_the_whole_figure():
    found = figures.anatomy(skeleton := stranger())

    assert [skeleton.names[joint] for joint in (found.head, found.left.elbow, found.right.toe)] == [
        "Head",
        "LeftForeArm",
        "RightToe",
    ]
    assert mannequin.figure(skeleton).vertices[:, 1].max() == pytest.approx(1.73, abs=0.05)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("take.obj", {}, r"ends in one of \.glb"),
        ("hero.blend/take.npz", {}, "part of that path is a file"),
        ("take.csv", {}, "only the G1"),
        ("take.glb", {"rig": "gone.fbx"}, r"gone\.fbx: No such file"),
        ("take.glb", {"rig": "hero.dae"}, r"hero\.dae: give a file whose name ends"),
        ("take.bvh", {"rig": "hero.blend"}, "leave rig out"),
        ("take.gif", {"rig": "hero.blend"}, "leave rig out"),
        ("take.glb", {"bone_map": "map.json"}, "needs a rig"),
        ("hero.blend", {"rig": "hero.blend"}, "the rig's own file"),
        ("take.glb", {"rig": "hero.blend"}, r"cannot read .*hero\.blend"),
    ],
)
def test_a_bad_request_is_refused_before_the_work_and_nothing_is_left(tmp_path, name, options, cause):
    for file in ("hero.blend", "hero.dae"):
        (tmp_path / file).write_text("no character")
    output = Output(tmp_path / name, **{option: tmp_path / file for option, file in options.items()})

    with pytest.raises(KinemimeError, match=cause):
        output.check(built_in("soma30"))
    assert sorted(file.name for file in tmp_path.iterdir()) == ["hero.blend", "hero.dae"]


def test_an_exporter_that_cannot_be_enabled_is_named(monkeypatch):
    monkeypatch.setitem(importing._ADD_ONS, ".glb", "io_scene_absent")

    with pytest.raises(KinemimeError, match=r"take\.glb needs Blender's add-on io_scene_absent"):
        tasks.check("take.glb", None, None, None)


def test_writing_a_clip_file_loads_no_slow_library(tmp_path):
    formats.write(sway(), tmp_path / "sway.npz")
    script = "import kinemime as k, sys; k.save(k.load('sway.npz'), 'sway.bvh'); print(*sys.modules)"

    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)

    assert {"bpy", "scipy", "PIL", "numpy"} & set(run.stdout.split()) == {"numpy"}


def only_a_spine(armature):
    bpy.context.view_layer.objects.active = armature
    bpy.ops.object.mode_set(mode="EDIT")  # And saved so.
    for bone in list(armature.data.edit_bones)[5:]:
        armature.data.edit_bones.remove(bone)


@pytest.mark.parametrize(
    ("prepare", "cause"),
    [
        (lambda armature: bpy.data.objects.remove(armature), "has no armature"),
        (
            lambda armature: mannequin.add(bpy.context.scene, stranger()),
            'has 2 humanoid armatures: "Hero", "Mannequin"',
        ),
        (only_a_spine, "not a humanoid"),
    ],
)
def test_an_unfit_rig_is_refused_with_the_cause(tmp_path, prepare, cause):
    with pytest.raises(KinemimeError, match=rf"hero\.blend.*{cause}"):
        tasks.check("take.glb", str(saved_rig(tmp_path / "hero.blend", prepare)), None, None)


@pytest.mark.parametrize("ending", [".glb", ".fbx", ".blend"])
def test_a_cut_character_file_is_refused_by_name(tmp_path, ending):
    write_here(sway(stranger(), 2), path := tmp_path / f"hero{ending}")
    path.write_bytes(path.read_bytes()[:30_000])

    with pytest.raises(KinemimeError, match=rf"cannot read .*hero\{ending}.*export it again"):
        importing.open_armature(path)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (path := tmp_path / "take.glb").write_text("the last take")
    (bone_map := tmp_path / "map.json").write_text("{")
    rig = saved_rig(tmp_path / "hero.blend")

    with pytest.raises(KinemimeError, match=r"map\.json"):
        Output(path, rig=rig, bone_map=bone_map).write(sway())
    assert path.read_text() == "the last take"
    assert len(list(tmp_path.iterdir())) == 3


def test_convert_does_not_write_over_its_input(tmp_path, capfd):
    formats.write(sway(stranger(), 3), path := tmp_path / "sway.bvh")

    assert cli.main(["convert", str(path), "-o", str(path)]) == 2
    assert "the clip's own file" in capfd.readouterr().err
    assert cli.main(["convert", str(path), "-o", str(tmp_path / "sway.gif")]) == 0
    assert Image.open(tmp_path / "sway.gif").n_frames == 2


def test_a_loop_is_still_one_on_a_rig(tmp_path, scene):
    loop = kinemime.generate("a person walks forward", seconds=1.2, loop=True, steps=8)

    write_here(loop, tmp_path / "loop.blend", rig=saved_rig(tmp_path / "hero.blend"))

    armature, ends = bpy.data.objects["Hero"], []
    for frame in armature.animation_data.action.frame_range:
        bpy.context.scene.frame_set(round(frame))
        ends.append(np.array([bone.head for bone in armature.pose.bones]))
    travel = ends[1] - ends[0]
    assert np.linalg.norm(travel[0]) > 0.5
    assert_allclose(travel - travel[0], 0, atol=1e-4)  # 0.1 mm


@pytest.mark.parametrize("ending", [".glb", ".fbx"])
def test_a_rig_saved_in_rest_position_moves_and_keeps_the_model_and_licence(tmp_path, ending):
    rig = saved_rig(tmp_path / "rig.blend", lambda armature: setattr(armature.data, "pose_position", "REST"))
    origin = Origin("Модель", RESEARCH_LICENCE)

    report = write_here(replace(sway(frames=10), origin=origin), path := tmp_path / f"take{ending}", rig)
    found = reading.read(str(path), str(tmp_path / "back.npz"), None, None)

    back = formats.read(tmp_path / "back.npz")
    assert np.ptp(back.positions, axis=0).max() > 0.05 and back.origin == origin
    assert not any("rest position" in warning for warning in report["warnings"]) and not found["warnings"]


@pytest.mark.parametrize("ending", [".gif", ".bvh", ".glb"])
def test_writing_a_clip_of_a_research_model_warns(tmp_path, ending):
    clip = replace(sway(frames=3), origin=Origin("smplx-rp", RESEARCH_LICENCE))

    report = Output(tmp_path / f"take{ending}").write(clip)

    assert sum("smplx-rp is licensed for research only" in warning for warning in report["warnings"]) == 1
    if ending == ".gif":
        with Image.open(tmp_path / "take.gif") as picture:
            assert picture.info["comment"].decode() == f"Model: smplx-rp\nLicence: {RESEARCH_LICENCE}"


def test_a_source_with_several_animations_says_which_was_taken(tmp_path, capsys):
    armature = mannequin.add(bpy.context.scene, built_in("soma30"))
    for name in ("Idle", "Run"):
        kinemime.animate(armature, sway(frames=4)).name = name
    importing.enable_add_on(source := tmp_path / "two.glb")
    bpy.ops.export_scene.gltf(filepath=str(source))

    assert cli.main(["convert", str(source), "-o", str(tmp_path / "one.npz")]) == 0

    assert 'two.glb has 2 animations, and "Idle' in capsys.readouterr().err
