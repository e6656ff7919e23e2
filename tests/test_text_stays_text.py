"""Whatever a prompt or a name holds, it is only ever text."""

from dataclasses import replace

import bpy
import kinemime
import numpy as np
import pytest
from kinemime.motion import formats
from kinemime.motion.clip import Origin
from kinemime.motion.names import distinct
from kinemime.scene.files import importing
from numpy.testing import assert_allclose
from support.rig_builders import empty_scene, humanoid, play, walk
from support.sample_clips import stranger, sway

SYNTAX = '../"]["x\\ {0} %s <b>|$(a)`b`\'#;'
FOR_BONES = (SYNTAX + "@", '@"].location', "a\n@\tb\x1b")
FOR_JOINTS = (*FOR_BONES, "骨" * 30 + "@", "a\0@")  # Blender would cut these two before their numbers.


def named(patterns, count):
    return tuple(patterns[number % len(patterns)].replace("@", str(number)) for number in range(count))


def test_bones_names_change_no_edit(addon):
    def edited(body):
        armature = body.armature()
        armature.name = SYNTAX
        kinemime.animate(armature, walk(20))
        kinemime.edit(armature, mirror=True, hands="fist", range=(2, 14))
        kinemime.edit(armature, in_place=True)
        kinemime.reduce(armature, 0.5)
        return play(armature, body.names, [2, 7, 12]).joints()

    plain = humanoid("A")
    odd = replace(plain, names=dict(zip(plain.bones, named(FOR_BONES, len(plain.bones)), strict=True)))

    assert_allclose(edited(odd), edited(plain), atol=1e-5)


@pytest.mark.parametrize("ending", [".glb", ".fbx", ".bvh"])
def test_joints_names_change_no_export(tmp_path, ending):
    def exported(patterns):
        skeleton = replace(stranger(), names=named(patterns, len(stranger())))
        kinemime.save(sway(skeleton, 3), path := tmp_path / f"take{ending}")
        if ending == ".bvh":
            return np.ptp(formats.read(path).positions, axis=1)
        (body,) = importing.open_armature(path).children
        bpy.context.scene.frame_set(3)
        posed = body.evaluated_get(bpy.context.evaluated_depsgraph_get())
        return np.sort([body.matrix_world @ vertex.co for vertex in posed.data.vertices], axis=0)

    assert_allclose(exported(FOR_JOINTS), exported(["Joint@"]), atol=1e-4)  # 0.1 mm


def test_names_that_are_cut_stay_whole_characters_and_apart():
    names = distinct(["骨" * 30, "骨" * 31, "a_3", "a", "a", "a"])

    assert names == ("骨" * 21, "骨" * 20 + "_1", "a_3", "a", "a_4", "a_5")


@pytest.mark.parametrize(
    ("prompt", "name"), [(SYNTAX, SYNTAX), ("a\0b\1Model", "a b Model"), ("one\r\ntwo\x1b", "one two"), (" ", "Take")]
)
def test_a_take_is_named_for_its_prompt_on_one_line(prompt, name):
    empty_scene()

    action = kinemime.animate(humanoid().armature(), replace(walk(2), origin=Origin(prompts=(prompt,))))

    assert action.name == name


@pytest.mark.parametrize("ending", [".glb", ".fbx", ".blend"])
def test_a_prompt_leaves_no_file_but_the_one_asked_for(tmp_path, ending):
    clip = replace(sway(stranger(), 3), origin=Origin(prompts=(f"{SYNTAX}\0\1" + "🙂" * 200,)))

    kinemime.save(clip, path := tmp_path / "out" / f"$(a) {{0}} %s #{ending}")

    assert sorted(tmp_path.rglob("*")) == [path.parent, path]
    assert_allclose(kinemime.load(path).root_positions, clip.root_positions, atol=1e-3)
