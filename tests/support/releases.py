"""What a release showed its users, and what they stored with it. It uses documented names alone.

Run as a script by a release's own Python, it writes that release's folder of tests/data/released.
"""

import contextlib
import inspect
import io
import json
import os
import re
import sys
from pathlib import Path

import bpy
import kinemime
import numpy as np
from kinemime.cli import main

RELEASES = Path(__file__).parents[1] / "data" / "released"
GROUPS = ["kinemime", *(f"kinemime_{name}" for name in ("directing", "editing", "delivery", "transfer", "photo"))]
FRAMES = (1, 7, 15)


def flags(command):
    with contextlib.redirect_stdout(io.StringIO()) as text:
        main([command, "--help"])
    return sorted(set(re.findall(r"(?:^  |, )(--?[a-z][\w-]*)", text.getvalue().partition("options:")[2], re.M)))


def arguments(function):
    """Each by name: its default if it has one, and its place if it may be given without the name."""
    return {
        name: [
            "" if each.default is each.empty else repr(each.default),
            place if each.kind is each.POSITIONAL_OR_KEYWORD else None,
        ]
        for place, (name, each) in enumerate(inspect.signature(getattr(kinemime, function)).parameters.items())
        if each.kind is not each.VAR_KEYWORD
    }


def _own(struct):
    return [each for each in struct.properties if each.identifier != "rna_type"]


def operator_arguments(name):
    found = _own(getattr(bpy.ops.kinemime, name).get_rna_type())
    return {each.identifier: [each.type, getattr(each, "array_length", 0)] for each in found}


def fields(struct, path):
    """The type of each stored field by its path, and the number of each entry of an enum."""
    found = {}
    for each in _own(struct):
        name = f"{path}.{each.identifier}"
        found[name] = each.type
        if each.type == "ENUM":
            found |= {f"{name}:{item.identifier}": item.value for item in each.enum_items}
        elif each.type in ("POINTER", "COLLECTION") and each.fixed_type.identifier.startswith("KINEMIME"):
            found |= fields(each.fixed_type, name)
    return found


def all_fields():
    found = {}
    for owner in (bpy.types.Scene, bpy.types.Object, bpy.types.Camera):
        for each in owner.bl_rna.properties:
            if each.identifier.startswith("kinemime") and each.type == "POINTER":
                found |= fields(each.fixed_type, f"{owner.__name__}.{each.identifier}")
    (preferences,) = (each for each in bpy.types.AddonPreferences.__subclasses__() if "KINEMIME" in each.__name__)
    return found | fields(preferences.bl_rna, "preferences")


def values(group):
    def plain(value):
        if isinstance(value, bpy.types.ID):
            return value.name
        if isinstance(value, bpy.types.PropertyGroup):
            return values(value)
        if isinstance(value, set):
            return sorted(value)
        return value if isinstance(value, str | float | int | None) else [plain(each) for each in value]

    return {each.identifier: plain(getattr(group, each.identifier)) for each in _own(group.bl_rna)}


def joints(armature):
    """[frames, bones, 3], of the action that plays."""
    found = []
    for frame in FRAMES:
        bpy.context.scene.frame_set(frame)
        found.append([armature.matrix_world @ bone.head for bone in armature.pose.bones])
    return np.array(found)


def _write_shot(folder):
    from support.rig_builders import humanoid

    scene, ops = bpy.context.scene, bpy.ops.kinemime
    armature = humanoid("A", lacks=("fingers",)).armature()
    armature.name = "Hero"
    bone = armature.pose.bones[3]
    for frame, turn in ((1, 0.0), (15, 0.3)):
        bone.rotation_quaternion = (1, turn, 0, 0)
        bone.keyframe_insert("rotation_quaternion", frame=frame)
    armature.animation_data.action.name = "Blocking"
    stored = {"takes": {}}

    def made(name):
        armature.animation_data.action.name = name
        stored["takes"][name] = joints(armature).round(5).tolist()

    made("Blocking")
    options = scene.kinemime
    options.prompt, options.seconds, options.steps, options.sampler = "a person walks forward", 1, 6, "dpm"
    options.model, options.new_seed, options.seed, options.text_guidance = "starter", False, 5, 2.5
    ops.detect_map()
    ops.save_map(filepath=str(folder / "map.json"))
    for kind, frame in (("pose", 1), ("waypoint", 20)):
        scene.frame_set(frame)
        ops.direction_add(kind=kind)
        bpy.context.object.location.y -= 0.5 * (kind == "waypoint")
        bpy.context.view_layer.objects.active = armature
        armature.select_set(True)
    ops.generate(precision="exact")
    made("Walk")
    ops.set_travel(travel="in_place")
    made("In Place")
    directing, editing = scene.kinemime_directing, scene.kinemime_editing
    directing.beats.add().prompt, directing.retake_first, directing.retake_last = "a person waves", 5, 18
    editing.parts, editing.shape, editing.layer = {"head", "left_arm"}, "grip", bpy.data.actions["Blocking"]
    options.root_motion, scene.kinemime_delivery.engine = "root", "godot"
    stored["settings"] = {name: values(getattr(scene, name)) for name in GROUPS}
    stored["directions"] = {each.name: values(each.kinemime_direction) for each in scene.objects}
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "shot.blend"), compress=True)
    (folder / "shot.json").write_text(json.dumps(stored))


def _write_clip(folder):
    clip = kinemime.generate("a person waves", frames=8, steps=4, seed=3, model="starter", hands="fist")
    kinemime.save(clip, folder / "clip.npz")


def _write_body(folder):
    """From the photo that is the script's second argument. It is packed again, to be smaller."""
    kinemime.photo(sys.argv[2], path := folder / "body.npz")
    np.savez_compressed(path, **dict(np.load(path)))


def _write_batch(folder):
    (folder / "jobs.toml").write_text(
        '[[job]]\nclip = "clip.npz"\noutput = "out/clip.bvh"\n'
        '[[job]]\nclip = "clip.npz"\nrig = "shot.blend"\nfor = "godot"\ncollect = "out/hero.glb"\n'
    )
    with contextlib.chdir(folder):
        report = kinemime.bake("jobs.toml")
    for name in ("report", "gallery"):
        Path(report[name]).unlink()
    for receipt in folder.glob("out/.kinemime/*.json"):
        receipt.write_text(receipt.read_text().replace(f"{folder}/", ""))


def _write_names(folder):
    commands = ["generate", "retarget", "convert", "constraints", "photo", "batch", "encode", "doctor", "models"]
    manual = "".join(page.read_text("utf-8") for page in (Path(kinemime.__file__).parent / "docs").rglob("*.md"))
    operators = [name for name in dir(bpy.ops.kinemime) if re.search(rf"[`.]{name}\b", manual)]
    names = {
        "flags": {command: flags(command) for command in commands},
        "functions": {name: arguments(name) for name in kinemime.__all__ if name.islower()},
        "operators": {name: operator_arguments(name) for name in operators},
        "fields": all_fields(),
    }
    lines = {
        part: ",\n".join(json.dumps(dict([each]))[1:-1] for each in table.items()) for part, table in names.items()
    }
    (folder / "names.json").write_text(
        "{" + ",\n".join(f'"{part}": {{\n{text}}}' for part, text in lines.items()) + "}\n"
    )


if __name__ == "__main__":
    bpy.ops.wm.read_homefile(use_empty=True)
    kinemime.register()
    for write in (_write_names, _write_clip, _write_body, _write_shot, _write_batch):
        write(Path(sys.argv[1]).absolute())
    os._exit(0)  # bpy can hang while Python shuts down.
