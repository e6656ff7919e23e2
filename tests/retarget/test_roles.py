"""Finding which bone is which, on rigs whose names say nothing or mislead."""

from dataclasses import replace

import numpy as np
import pytest
from kinemime.errors import KinemimeError
from kinemime.motion.rotations import about
from kinemime.motion.skeleton import built_in
from kinemime.retarget.rig import Rig
from kinemime.retarget.roles.find import find_roles
from kinemime.retarget.roles.names import hints
from support.rig_builders import POSES, Body, X, Y, Z, humanoid


def random_body(seed):
    random = np.random.default_rng(seed)

    def some(*choices):
        return [choice for choice in choices if random.random() < 0.35]

    return humanoid(
        random.choice(list(POSES)),
        spine=random.integers(1, 7),
        neck=random.integers(1, 3),
        legs=random.uniform(0.5, 1.3),
        arms=random.uniform(0.8, 1.3),
        feet=random.uniform(0.8, 1.4),
        twist=random.choice([None, "beside", "in line"]),
        lacks=some("shoulders", "fingers", "toes", "root"),
        extras=some("hair", "face", "skirt", "wings", "tail", "sword", "ik", "ends"),
    )


def wanted(body):
    return {role: body.names[role] for role in body.roles}


@pytest.mark.parametrize("seed", range(60))
def test_roles_are_found_without_names_at_any_heading(seed):
    body = random_body(seed)
    if "left.foot.end" in body.bones:  # With no names, the marker at the end of a foot is as good as a toe.
        body.names |= {f"{side}.foot.end": f"{side} end" for side in ("left", "right")}

    assert find_roles(body.rig(about(Y, seed))) == wanted(body)


@pytest.mark.parametrize("angle", [90, -90, 180])
def test_roles_are_found_on_a_rig_that_does_not_stand_up(angle):
    body = humanoid("A", extras=("hair", "tail"))

    assert find_roles(body.rig(about(X, np.radians(angle)))) == wanted(body)


def test_shape_outweighs_names_that_have_the_sides_wrong():
    body = humanoid()
    body.names = {key: key.replace("left", "R").replace("right", "L") for key in body.bones}

    assert find_roles(body.rig()) == wanted(body)


def test_feet_that_hang_from_the_root_are_found():
    body = humanoid()
    body.hang("left.foot", "root")
    body.hang("right.foot", "root")

    assert find_roles(body.rig()) == wanted(body)


def test_thighs_on_the_spine_and_clavicles_on_the_neck_are_understood():
    body = humanoid()
    for side in ("left", "right"):
        body.hang(f"{side}.thigh", "spine.1")
        body.hang(f"{side}.shoulder", "neck.1")

    assert find_roles(body.rig()) == wanted(body)


def test_the_heel_of_a_leg_like_a_dogs_is_not_its_knee():
    body = humanoid()
    for side, x in (("left", 0.09), ("right", -0.09)):
        joints = np.array([[x, 0.92, 0], [x, 0.6, 0.14], [x, 0.3, -0.12], [x, 0.03, 0.02], [x, 0.02, 0.12]])
        for part, head, tail in zip(("thigh", "shin", "foot", "toe"), joints, joints[1:], strict=False):
            body.bones[f"{side}.{part}"] = body.bones[f"{side}.{part}"][0], head, tail

    assert find_roles(body.rig()) == wanted(body)


def test_soma_is_understood_without_its_names():
    soma = built_in("soma77")
    numbered = replace(soma, names=tuple(map(str, range(len(soma)))))

    found = {role: soma.names[int(name)] for role, name in find_roles(Rig.of(numbered)).items()}

    assert found == find_roles(Rig.of(soma))
    assert (found["left.thigh"], found["right.little.1"]) == ("LeftLeg", "RightHandPinky2")


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("mixamorig7:LeftUpLeg", "left thigh"),
        ("LeftHandIndex1", "left index"),
        ("lowerarm_r", "right forearm"),
        ("lowerarm_twist_01_l", "left twist"),
        ("ik_foot_l", "left other"),
        ("DEF-upper_arm.L", "left upper_arm"),
        ("J_Bip_R_LowerLeg", "right shin"),
        ("CC_Base_L_Calf", "left shin"),
        ("lShldrBend", "left upper_arm"),
        ("Bip01 R Finger12", "right index"),
        ("LittleFinger1_L", "left little"),
        ("左ひざ", "left shin"),
        ("つま先.R", "right toe"),
        ("HeadTop_End", "end"),
        ("Bone.001", ""),
    ],
)
def test_names_are_read_in_every_convention(name, said):
    assert hints(name) == set(said.split())


def without(body, *stems):
    keys = [key for key in body.bones if not any(stem in key for stem in stems)]
    return Body({key: body.bones[key] for key in keys}, {key: body.names[key] for key in keys})


def test_a_rig_without_arms_is_refused_with_the_missing_roles():
    body = without(humanoid(lacks=("fingers",)), "shoulder", "arm", "hand")

    with pytest.raises(KinemimeError, match=r"no pair of arms.*not found: upper arms, forearms and hands.*by hand"):
        find_roles(body.rig())


def test_a_snake_is_refused():
    snake = Body()
    snake.chain("spine", None, np.linspace([0, 0, 0], [0, 2, 1], 20))

    with pytest.raises(KinemimeError, match=r"no pair of legs.*thighs"):
        find_roles(snake.rig())


def test_a_quadruped_is_refused():
    dog = Body()
    dog.chain("spine", None, [[0, 0.5, 0], [0, 0.5, 0.3], [0, 0.5, 0.6], [0, 0.7, 0.8], [0, 0.7, 1]])
    for x in (-0.1, 0.1):
        for parent, z in (("spine.1", 0), ("spine.3", 0.6)):
            dog.chain(f"{x}{z}", parent, [[x, 0.48, z], [x, 0.26, z + 0.03], [x, 0.04, z], [x, 0, z + 0.08]])

    with pytest.raises(KinemimeError, match="four legs"):
        find_roles(dog.rig())


def test_a_knees_pole_on_a_foot_without_toes_is_no_toe():
    body = humanoid(lacks=("toes",))
    for side in ("left", "right"):
        knee = body.bones[f"{side}.shin"][1]
        body.add(f"{side}.pole", f"{side}.foot", knee + 0.6 * Z, knee + 0.7 * Z, role=False)

    assert find_roles(body.rig()) == wanted(body)


def test_an_arm_with_a_huge_hand_beats_its_exported_fk_twin():
    body = humanoid(arms=0.6, lacks=("shoulders",))
    for key, (parent, head, tail) in list(body.bones.items()):
        side, _, part = key.partition(".")
        if part in ("upper_arm", "forearm", "hand"):
            body.add(f"{key}.fk", parent if part == "upper_arm" else f"{parent}.fk", head, tail, role=False)
        elif key.count(".") == 2:
            wrist = body.bones[f"{side}.hand"][1]
            body.bones[key] = parent, wrist + 1.6 * (head - wrist), wrist + 1.6 * (tail - wrist)

    assert find_roles(body.rig()) == wanted(body)
