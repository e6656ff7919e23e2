"""An export holds the character as Blender shows it. Each file is imported again and looked at."""

import json
from contextlib import contextmanager
from dataclasses import replace

import bpy
import kinemime
import numpy as np
import pytest
from kinemime import cli
from kinemime.errors import KinemimeError
from kinemime.motion import formats
from kinemime.motion.clip import Origin
from kinemime.scene.export import exporters, game_export
from kinemime.scene.export.played_takes import ExportedTake, Player, companions
from kinemime.scene.files import animations, gltf_files, importing
from kinemime.scene.files.output import Output
from kinemime.scene.headless import tasks
from kinemime.scene.takes import take_list
from numpy.testing import assert_allclose
from PIL import Image
from support.rig_builders import empty_scene, humanoid, walk
from support.rig_files import generate_rigify

KINDS = [(None, ".glb"), (None, ".fbx"), ("godot", ".glb"), ("unreal", ".fbx")]


@pytest.fixture(autouse=True)
def scene():
    return empty_scene()


@contextmanager
def glb_document(path):
    """Changes to it are written back."""
    document, chunks = gltf_files.split(path.read_bytes())
    yield document
    path.write_bytes(gltf_files.joined(document, chunks))


def block(name, armature, bone, place, size=0.1):
    bpy.ops.mesh.primitive_cube_add(size=size, location=place)
    item = bpy.context.object
    bpy.ops.object.transform_apply()
    item.name, item.data.name, item.parent = name, name, armature
    item.vertex_groups.new(name=bone).add(range(8), 1, "REPLACE")
    item.modifiers.new("Armature", "ARMATURE").object = armature
    return item


def add_bone(armature, name, parent, head, deforms=True):
    bpy.context.view_layer.objects.active = armature
    bpy.ops.object.mode_set(mode="EDIT")
    bone = armature.data.edit_bones.new(name)
    bone.head, bone.tail, bone.use_deform = head, np.add(head, [0, 0.1, 0]), deforms
    bone.parent = armature.data.edit_bones.get(parent)
    bpy.ops.object.mode_set(mode="OBJECT")


def hero():
    body = humanoid(lacks=("fingers",))
    armature = body.armature()
    return armature, body.names, block("Skin", armature, body.names["hips"], (0.2, 0, 1))


def shown(name, frame):
    bpy.context.scene.frame_set(frame)
    item = next(item for item in bpy.data.objects if item.data == bpy.data.meshes[name])
    item = item.evaluated_get(bpy.context.evaluated_depsgraph_get())
    return np.array([item.matrix_world @ vertex.co for vertex in item.data.vertices])


def gap(one, other):
    gaps = np.linalg.norm(one[:, None] - other, axis=-1)
    return max(gaps.min(0).max(), gaps.min(1).max())


def export_here(armature, path, engine=None, take=None):
    """What `kinemime.export` has a second Blender do. The written file is open afterwards, and starts on frame 0."""
    action = take or armature.animation_data.action
    return exporters.export(armature, [ExportedTake(action, "Walk")], path, path, engine)


def write_here(clip, path, rig, **options):
    formats.write(clip, source := path.with_name("source.npz"))
    entry = {"name": "New", "source": str(source), "roles": {}, "in_place": False, "reduce": None}
    (temp_path := path.parent / "temp" / path.name).parent.mkdir(exist_ok=True)
    report = tasks.write([entry], str(temp_path), str(path), str(rig), None, None, None, **options)
    temp_path.replace(path)
    return report


def saved(path, **options):
    importing.enable_add_on(path)
    (bpy.ops.export_scene.fbx if path.suffix == ".fbx" else bpy.ops.export_scene.gltf)(filepath=str(path), **options)
    return path


@pytest.mark.parametrize(("engine", "ending"), KINDS)
def test_modifiers_are_applied_and_shape_keys_stay_and_move(tmp_path, engine, ending):
    armature, _, skin = hero()
    skin.modifiers.new("Mirror", "MIRROR")
    skin.modifiers.move(1, 0)
    skin.modifiers.new("Smooth", "SUBSURF")
    skin.shape_key_add(name="Basis")
    for name in ("Smile", "Breath"):
        (key := skin.shape_key_add(name=name, from_mix=False)).value = 0.5
        key.data[len(name)].co.z += 0.3
    kinemime.animate(armature, walk(10))
    driver = key.driver_add("value").driver
    driver.type, target = "SUM", driver.variables.new().targets[0]
    target.id, target.data_path = armature, '["breath"]'
    for frame, armature["breath"] in ((1, 0.0), (10, 1.0)):
        armature.keyframe_insert('["breath"]', frame=frame)
    wanted = [shown("Skin", frame) for frame in (1, 5, 10)]

    report = export_here(armature, tmp_path / f"hero{ending}", engine)

    importing.open_armature(tmp_path / f"hero{ending}")
    assert (report["warnings"], report["reimport_error_cm"]) == ([], pytest.approx(0, abs=0.05))
    assert bpy.data.meshes["Skin"].shape_keys.key_blocks.keys() == ["Basis", "Smile", "Breath"]
    for frame, points in zip((0, 4, 9), wanted, strict=True):
        found = shown("Skin", frame)
        shift = (found.min(0) - points.min(0)) * bool(engine)  # A preset starts the take at the origin.
        assert gap(found - shift, points) < 2e-3


@pytest.mark.parametrize("kind", ["MIRROR", "DECIMATE"])
def test_a_shape_key_that_changes_what_a_modifier_makes_is_kept(tmp_path, kind):
    armature, names, _ = hero()
    face = block("Face", armature, names["head"], (0.05, 0, 1.6))  # One side lies on the mirror's plane.
    modifier = face.modifiers.new(kind, kind)
    if kind == "DECIMATE":
        modifier.ratio = 0.6
    face.modifiers.move(1, 0)
    face.shape_key_add(name="Basis")
    (key := face.shape_key_add(name="Open")).value = 0
    for point in key.data:
        point.co = point.co.x + 0.03, point.co.y * 2, point.co.z + 0.1
    kinemime.animate(armature, walk(3))

    export_here(armature, tmp_path / "hero.glb")

    basis, key = (
        np.array([each.co for each in key.data]) for key in bpy.data.objects["Face"].data.shape_keys.key_blocks
    )
    assert_allclose((key - basis)[:, 2], 0.1, atol=1e-3)


@pytest.mark.parametrize(("engine", "ending"), KINDS[1:3])
def test_a_starred_track_does_not_take_the_place_of_the_take(tmp_path, engine, ending):
    armature, _, _ = hero()
    run = kinemime.animate(armature, walk(20))
    wanted = shown("Skin", 20) - shown("Skin", 1)
    take_list.push_to_nla(armature, kinemime.animate(armature, walk(20), root_motion="in_place"), 1)
    armature.animation_data.nla_tracks[0].is_solo = True

    export_here(armature, tmp_path / f"hero{ending}", engine, run)

    assert_allclose((shown("Skin", 19) - shown("Skin", 0)).mean(0), wanted.mean(0), atol=2e-3)


@pytest.mark.parametrize(("engine", "ending"), KINDS)
def test_sockets_hair_and_held_props_stay_on_a_rig_with_a_constraint(tmp_path, scene, engine, ending):
    armature, names, _ = hero()
    add_bone(armature, "weapon", names["right.hand"], (-0.7, 0, 1.4), deforms=False)
    armature.pose.bones[names["left.toe"]].constraints.new("LIMIT_ROTATION")
    scene.collection.objects.link(hair := bpy.data.objects.new("Hair", bpy.data.armatures.new("Hair")))
    add_bone(hair, "tail", "", (0, 0.1, 0))
    add_bone(hair, names["hips"], "tail", (0, 0.2, 0))  # A name that the body has too.
    block("Locks", hair, names["hips"], (0, 0.3, 0))
    hair.parent, hair.parent_type, hair.parent_bone = armature, "BONE", names["head"]
    for frame in (1, 10):
        hair.pose.bones["tail"].location.x = frame / 50
        hair.pose.bones["tail"].keyframe_insert("location", frame=frame)
    bpy.ops.mesh.primitive_cone_add(vertices=3, depth=0.5, radius1=0.1)
    held = bpy.context.object.constraints.new("COPY_TRANSFORMS")
    held.target, held.subtarget = armature, names["left.hand"]
    kinemime.animate(armature, walk(10))
    wanted = np.concatenate([shown(name, 10) for name in ("Skin", "Locks", "Cone")])

    report = export_here(armature, tmp_path / f"hero{ending}", engine)

    bones = importing.open_armature(tmp_path / f"hero{ending}").data.bones
    assert [bones[name].parent.name for name in ("weapon", "tail")] == [names["right.hand"], names["head"]]
    found = np.concatenate([shown(name, 9) for name in ("Skin", "Locks", "Cone")])
    assert gap(found - (found.min(0) - wanted.min(0)) * bool(engine), wanted) < 2e-3
    assert report["warnings"] == []


@pytest.mark.parametrize(("engine", "ending"), KINDS[1:3])
def test_a_thrown_prop_an_instance_and_a_bound_mesh_come_along(tmp_path, scene, engine, ending):
    armature, names, skin = hero()
    bpy.ops.mesh.primitive_cone_add(vertices=3, depth=0.5, radius1=0.1)
    ball, box = bpy.context.object, bpy.data.collections.new("Box")
    bpy.ops.mesh.primitive_cylinder_add(vertices=3, depth=0.2, radius=0.1)
    box.objects.link(bpy.context.object)
    scene.collection.objects.unlink(bpy.context.object)
    bpy.ops.object.collection_instance_add(collection="Box")
    for item in (ball, bpy.context.object):
        item.parent, item.parent_type, item.parent_bone = armature, "BONE", names["head"]
    for frame, ball.location.x in ((1, 0), (10, 1)):
        ball.keyframe_insert("location", frame=frame)
    bpy.ops.mesh.primitive_plane_add(size=0.08, location=(0.2, 0, 1.06))
    bpy.context.object.modifiers.new("Bound", "SURFACE_DEFORM").target = skin
    bpy.ops.object.surfacedeform_bind(modifier="Bound")
    kinemime.animate(armature, walk(10))
    wanted = np.concatenate([shown(name, 10) for name in ("Skin", "Cone", "Plane")])

    report = export_here(armature, tmp_path / f"hero{ending}", engine)

    found = np.concatenate([shown(name, 9) for name in ("Skin", "Cone", "Plane")])
    assert gap(found - (found.min(0) - wanted.min(0)) * bool(engine), wanted) < 2e-3
    assert (report["warnings"], len(bpy.data.meshes)) == ([], 4)


@pytest.mark.parametrize("ending", [".glb", ".fbx"])
def test_an_armature_that_moves_as_an_object_rests_at_its_own_size_and_place(tmp_path, ending):
    armature, _, _ = hero()
    kinemime.animate(armature, walk(5))
    armature.scale, armature.rotation_euler.z = [2] * 3, 1
    for frame, armature.location.x in ((1, 1), (5, 3)):
        for path in ("location", "scale", "rotation_euler"):
            armature.keyframe_insert(path, frame=frame)
    last, armature.data.pose_position = shown("Skin", 5), "REST"
    rest = shown("Skin", 1)

    export_here(armature, path := tmp_path / f"hero{ending}")

    assert gap(shown("Skin", 4), last) < 2e-3
    if ending == ".glb":
        with glb_document(path) as document:
            del document["animations"]
    importing.open_file(path, animated=False)
    assert gap(shown("Skin", 1), rest) < 2e-3


def test_a_mirrored_armature_comes_back_from_glb(tmp_path):
    armature, _, _ = hero()
    armature.scale.x, armature.location.x = -1, 3
    kinemime.animate(armature, walk(8))
    wanted = shown("Skin", 8)

    report = export_here(armature, tmp_path / "hero.glb")

    assert report["warnings"] == [] and gap(shown("Skin", 7), wanted) < 2e-3


def test_the_active_action_is_exported_over_its_nla_tracks(tmp_path):
    armature, names, _ = hero()
    take_list.push_to_nla(armature, kinemime.animate(armature, walk(10)), 1)
    armature.animation_data.action_blend_type = "COMBINE"
    for frame, armature.pose.bones[names["hips"]].location.x in ((1, 0), (10, 0.3)):
        armature.pose.bones[names["hips"]].keyframe_insert("location", index=0, frame=frame)
    wanted = shown("Skin", 10)

    kinemime.export(armature, tmp_path / "hero.glb")

    importing.open_armature(tmp_path / "hero.glb")
    assert gap(shown("Skin", 9), wanted) < 2e-3


def test_what_the_format_cannot_hold_is_named_with_its_size(tmp_path):
    armature, _, skin = hero()
    wave = skin.modifiers.new("Ripple", "WAVE")
    skin.driver_add("pass_index").driver.expression = "len('a')"
    wave.height, wave.speed = 0.3, 0.1
    skin.data.materials.append(material := bpy.data.materials.new("Cloth"))
    material.use_nodes = True
    nodes, image = material.node_tree.nodes, bpy.data.images.new("Weave", 1, 1)
    image.source, image.filepath = "FILE", str(tmp_path / "gone.png")
    (texture := nodes.new("ShaderNodeTexImage")).image = image
    material.node_tree.links.new(texture.outputs[0], nodes["Principled BSDF"].inputs["Base Color"])
    material.node_tree.links.new(nodes.new("ShaderNodeTexNoise").outputs[0], nodes["Principled BSDF"].inputs["Alpha"])
    kinemime.animate(armature, walk(20))

    report = export_here(armature, tmp_path / "hero.glb")

    scripted, procedural, missing, moved = report["warnings"]
    assert (
        'procedural textures of "Cloth"' in procedural
        and 'missing textures "gone.png"' in missing
        and "Python" in scripted
    )
    assert report["reimport_error_cm"] > 3 and f'"Skin" is up to {report["reimport_error_cm"]:.1f} cm' in moved
    assert '"Ripple"' in moved


def test_unsaved_paint_is_exported_and_stays_unsaved(tmp_path):
    armature, _, skin = hero()
    colours = {"Red": (1, 0.2, 0, 1), "Blue": (0, 0.4, 1, 1)}
    for number, (name, colour) in enumerate(colours.items()):
        skin.data.materials.append(material := bpy.data.materials.new(name))
        material.use_nodes, skin.data.polygons[number].material_index = True, number
        nodes = material.node_tree.nodes
        (texture := nodes.new("ShaderNodeTexImage")).image = bpy.data.images.new(name, 2, 2)
        material.node_tree.links.new(texture.outputs[0], nodes["Principled BSDF"].inputs["Base Color"])
        texture.image.pixels = colour * 4
    kinemime.animate(armature, walk(3))

    for ending in (".glb", ".fbx"):
        game_export.export(armature, tmp_path / f"hero{ending}")

    assert [(image.is_dirty, image.packed_file) for image in bpy.data.images] == [(True, None)] * 2
    for ending in (".glb", ".fbx"):
        importing.open_armature(tmp_path / f"hero{ending}")
        for name, colour in colours.items():
            image = next(node.image for node in bpy.data.materials[name].node_tree.nodes if node.type == "TEX_IMAGE")
            assert_allclose(image.pixels[:4], colour, atol=0.01)


@pytest.mark.parametrize("ending", [".glb", ".fbx"])
def test_weights_copyright_and_custom_properties_come_through(tmp_path, ending):
    armature, names, skin = hero()
    for bone in armature.data.bones[3:10]:
        skin.vertex_groups.new(name=bone.name).add(range(8), 1, "REPLACE")
    armature["team"], skin["lod"], armature.pose.bones[names["head"]]["hit"] = "red", 2, 1.5
    armature.data.bones[names["head"]]["hit"] = 1.5
    options = {"export_extras": True, "export_all_influences": True, "export_copyright": "A Studio"}
    rig = saved(tmp_path / f"rig{ending}", **(options if ending == ".glb" else {"use_custom_props": True}))
    if ending == ".glb":
        with glb_document(rig) as document:
            document["asset"]["extras"] = {"author": "A Studio"}

    write_here(walk(3), path := tmp_path / f"out{ending}", rig)

    armature, skin = importing.open_armature(path), bpy.data.objects["Skin"]
    assert (armature["team"], skin["lod"], armature.pose.bones[names["head"]]["hit"]) == ("red", 2, 1.5)
    assert {len(vertex.groups) for vertex in skin.data.vertices} == {8}
    if ending == ".glb":
        asset = gltf_files.document_of(path)["asset"]
        assert (asset["copyright"], asset["extras"]["author"]) == ("A Studio", "A Studio")


@pytest.mark.parametrize("ending", [".glb", ".fbx"])
def test_the_rigs_own_animations_are_named_or_kept_and_last_as_long(tmp_path, ending):
    armature, _, _ = hero()
    kinemime.animate(armature, walk(31)).name = "Stroll"
    wanted, bpy.context.scene.frame_end = shown("Skin", 31), 31
    options = {"export_anim_slide_to_zero": True} if ending == ".glb" else {}
    rig, fast = saved(tmp_path / f"rig{ending}", **options), replace(walk(5), fps=120)

    alone = write_here(fast, tmp_path / f"alone{ending}", rig)
    both = write_here(fast, path := tmp_path / f"both{ending}", rig, keep_animations=True)
    write_here(fast, tmp_path / "both.blend", rig)

    assert ['Stroll". Add keep_animations' in warning for warning in alone["warnings"]] == [True]
    assert (both["warnings"], ["Stroll" in name for name in both["kept_animations"]]) == ([], [True])
    for file in (path, tmp_path / "both.blend"):
        armature = importing.open_armature(file, 120)
        animations.choose(
            file, armature, next(name for name in animations.names_of(file, armature).values() if "Stroll" in name)
        )
        first, last = armature.animation_data.action.frame_range
        assert (len(bpy.data.actions), bpy.context.scene.render.fps, last - first) == (2, 120, pytest.approx(120))
        assert gap(shown("Skin", round(last)), wanted) < 2e-3


@pytest.mark.parametrize("ending", [".glb", ".fbx"])
def test_a_kept_animation_keeps_its_shape_keys_to_itself(tmp_path, ending):
    armature, _, skin = hero()
    skin.shape_key_add(name="Basis")
    (key := skin.shape_key_add(name="Smile")).data[0].co.z += 0.3
    for frame, key.value in ((1, 0), (5, 1)):
        key.keyframe_insert("value", frame=frame)
    kinemime.animate(armature, walk(5))
    export_here(armature, rig := tmp_path / f"rig{ending}")

    write_here(walk(5), path := tmp_path / f"both{ending}", rig, keep_animations=True)

    armature, values = importing.open_armature(path), {}
    player = Player(armature)
    for action, name in animations.names_of(path, armature).items():
        player.play(ExportedTake(action, name, along=companions(armature, action)))
        bpy.context.scene.frame_set(4)
        values[name] = bpy.data.meshes["Skin"].shape_keys.key_blocks["Smile"].value
    assert values == pytest.approx({"Walk": 1, "New": 0}, abs=1e-3)


@pytest.mark.parametrize("ending", [".glb", ".fbx"])
def test_the_animation_alone_at_another_rate(tmp_path, addon, ending):
    armature, names, _ = hero()
    kinemime.animate(armature, walk(31))
    bpy.context.scene.frame_set(31)
    wanted = (armature.matrix_world @ armature.pose.bones[names["left.foot"]].head).z
    bpy.context.view_layer.objects.active = armature

    bpy.ops.kinemime.export_game(filepath=str(path := tmp_path / f"hero{ending}"), fps=60, animation_only=True)

    listing = json.loads((tmp_path / "hero.json").read_text())
    assert (listing["fps"], listing["clips"][0]["frames"], listing["clips"][0]["seconds"]) == (60, 61, 1)
    armature = importing.open_armature(path, 60)
    bpy.context.scene.frame_set(60)
    assert list(bpy.data.objects) == [armature]
    assert (armature.matrix_world @ armature.pose.bones[names["left.foot"]].head).z == pytest.approx(wanted, abs=1e-3)


def test_the_rate_and_the_animation_alone_from_the_command_line_and_a_job_file(tmp_path):
    formats.write(walk(30), clip := tmp_path / "walk.npz")
    job = '[[job]]\nclip = "walk.npz"\nfps = 10\nanimation_only = true\noutput = "job.glb"\n'
    (jobs := tmp_path / "jobs.toml").write_text(job)

    assert cli.main(["convert", str(clip), "-o", str(tmp_path / "fast.bvh"), "--fps", "60"]) == 0
    assert cli.main(["batch", str(jobs), "-o", str(tmp_path / "out")]) == 0

    fast, document = formats.read(tmp_path / "fast.bvh"), gltf_files.document_of(next(tmp_path.rglob("job.glb")))
    times = [document["accessors"][sampler["input"]] for sampler in document["animations"][0]["samplers"]]
    assert (fast.frames, fast.fps, "meshes" in document) == (60, pytest.approx(60), False)
    assert max(each["count"] for each in times) == 10


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("a.glb", {"fps": 0}, "from 1 to 1,000"),
        ("a.glb", {"fps": float("nan")}, "from 1 to 1,000"),
        ("a.csv", {"fps": 60}, "has its own"),
        ("a.blend", {"animation_only": True}, "animation alone"),
        ("a.glb", {"keep_animations": True}, "Add rig"),
    ],
)
def test_an_option_that_the_file_cannot_follow_is_refused(tmp_path, name, options, cause):
    with pytest.raises(KinemimeError, match=cause):
        Output(tmp_path / name, **options).check_paths()


def painted(skin, name, file=None, between=None, shader=None):
    """Give the next face a material, whose color comes from the file through a node."""
    skin.data.polygons[len(skin.data.materials)].material_index = len(skin.data.materials)
    skin.data.materials.append(material := bpy.data.materials.new(name))
    material.use_nodes = True
    nodes, links = material.node_tree.nodes, material.node_tree.links
    source = nodes.new("ShaderNodeTexImage" if file else "ShaderNodeRGB")
    if file:
        source.image = bpy.data.images.load(str(file))
    else:
        source.outputs[0].default_value = 0, 1, 0, 1
    if between:
        links.new(source.outputs[0], (source := nodes.new(between)).inputs[-1])
    end = nodes.new(shader) if shader else nodes["Principled BSDF"]
    links.new(source.outputs[0], end.inputs[0])
    links.new(end.outputs[0], nodes["Material Output"].inputs[0])


def color_of(name):
    socket = bpy.data.materials[name].node_tree.nodes["Principled BSDF"].inputs["Base Color"]
    return tuple(socket.links[0].from_node.image.pixels[:3] if socket.links else socket.default_value[:3])


@pytest.mark.parametrize("ending", [".glb", ".fbx"])
def test_materials_keep_their_colors_however_they_are_wired_and_their_files_are_named(tmp_path, ending):
    armature, _, skin = hero()
    for color in ("red", "blue"):
        (tmp_path / color).mkdir()
        Image.new("RGB", (2, 2), color).save(tmp_path / color / "色.png")
    painted(skin, "Rerouted", tmp_path / "red/色.png", between="NodeReroute")
    painted(skin, "Diffuse", tmp_path / "blue/色.png", shader="ShaderNodeBsdfDiffuse")
    painted(skin, "Tinted", tmp_path / "red/色.png", between="ShaderNodeHueSaturation")
    painted(skin, "Plain")
    kinemime.animate(armature, walk(3))

    (warning,) = export_here(armature, tmp_path / f"hero{ending}")["warnings"]

    assert 'the colors of "Tinted".' in warning
    colors = [color_of(name) for name in ("Rerouted", "Diffuse", "Tinted", "Plain")]
    assert colors == [(1, 0, 0), (0, 0, 1), (1, 0, 0), (0, 1, 0)]


@pytest.mark.parametrize("ending", [".glb", ".fbx"])
def test_vertex_parents_absolute_keys_and_unused_skins_are_as_blender_shows_them(tmp_path, ending):
    armature, names, skin = hero()
    button, idle = (block(name, armature, names["hips"], (0, 0, 0.5)) for name in ("Button", "Idle"))
    button.modifiers.clear()
    button.parent, button.parent_type, button.parent_vertices = skin, "VERTEX_3", (0, 1, 2)
    idle.modifiers[0].show_viewport = idle.modifiers[0].show_render = False
    idle.shape_key_add()
    idle.shape_key_add().data[0].co.x -= 0.3
    idle.data.shape_keys.use_relative, idle.data.shape_keys.eval_time = False, 10
    kinemime.animate(armature, walk(10))
    wanted = {name: shown(name, 10) for name in ("Button", "Idle", "Skin")}
    skin.modifiers[0].show_viewport = False  # For speed. It still renders.

    assert export_here(armature, tmp_path / f"hero{ending}")["warnings"] == []

    assert max(gap(shown(name, 9), wanted[name]) for name in wanted) < 1e-3


def test_a_mesh_that_only_a_hook_moves_is_exported_and_named(tmp_path):
    armature, names, _ = hero()
    cable = block("Cable", armature, names["hips"], (1, 0, 1))
    cable.modifiers.clear()
    cable.parent, hook = None, cable.modifiers.new("Pull", "HOOK")
    hook.object, hook.subtarget = armature, names["hips"]
    hook.vertex_indices_set([0])
    kinemime.animate(armature, walk(10))

    (warning,) = export_here(armature, tmp_path / "hero.glb")["warnings"]

    assert ('"Cable"' in warning, 'modifier "Pull"' in warning, "Cable" in bpy.data.meshes) == (True, True, True)


@pytest.mark.parametrize("ending", [".glb", ".fbx"])
def test_a_still_is_read_back_too(tmp_path, ending):
    armature, names, skin = hero()
    block("Fine", armature, names["hips"], (0, 0, 2))
    skin.modifiers.new("Ball", "CAST").object = armature
    armature.pose.bones[names["hips"]].location.x = 1

    (warning,) = exporters.export_still([armature], tmp_path / f"hero{ending}", Origin())

    assert '"Skin" is up to' in warning


def test_a_rigify_arm_that_ik_stretches_keeps_its_joints_in_an_fbx(tmp_path):
    armature = generate_rigify("basic_human")
    hand = armature.pose.bones["hand_ik.L"]
    for frame, hand.location in ((1, (0, 0, 0)), (3, (0.3, -0.3, 0.3))):
        hand.keyframe_insert("location", frame=frame)

    assert export_here(armature, tmp_path / "hero.fbx")["reimport_error_cm"] < 0.05
