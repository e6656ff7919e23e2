"""The joints of a bare mesh, from its triangles alone."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from kinemime.bodies.rigging.joints.layout import NoHumanoid
from kinemime.bodies.rigging.joints.plain import Z_UP, plain_joints
from kinemime.jobs.rigging.joints import find_joints
from kinemime.motion.rotations import about, from_rotation_vectors, unit
from kinemime.progress import finish
from support.bare_bodies import bare_human

LIMBS = ("upper_arm", "forearm", "hand", "thigh", "shin", "foot")
MAIN = ["head", *(f"{side}.{part}" for side in ("left", "right") for part in LIMBS)]
CORNERS = np.array([(x, y, z) for x in (0, 1) for y in (0, 1) for z in (0, 1)])
SIDES = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])


def box(low, high):
    return low + CORNERS * np.subtract(high, low), np.r_[SIDES[:, :3], SIDES[:, [0, 2, 3]]]


def both_sides(low, high):
    vertices, triangles = box(low, high)
    return [(vertices, triangles), (vertices * (-1, 1, 1), triangles)]


def together(*parts):
    starts = np.cumsum([0, *(len(vertices) for vertices, _ in parts)])
    triangles = [faces + start for (_, faces), start in zip(parts, starts, strict=False)]
    return np.concatenate([vertices for vertices, _ in parts]), np.concatenate(triangles)


def misses(found, true, roles=MAIN):
    return np.array([np.linalg.norm(found.heads[role] - true[role]) for role in roles])


@cache
def human_joints():
    return finish(find_joints(*bare_human("full", fingers=True)[:2]))


def test_a_humans_joints_and_fingers_are_found():
    found, true = human_joints(), bare_human("full", fingers=True)[2].heads
    fingers = [role for role in true if role.count(".") == 2]

    assert found.heads.keys() == true.keys() and not found.doubts
    assert misses(found, true).mean() < 0.034  # 2% of the height, in metres.
    assert misses(found, true, fingers).mean() < 0.012  # Half the way to the next finger.
    assert found.without_fingers().heads.keys() == true.keys() - fingers


@pytest.mark.parametrize("is_plain", [False, True])
def test_a_turn_about_each_hinge_bends_the_joint_its_natural_way(is_plain):
    joints = plain_joints(bare_human()[0]) if is_plain else human_joints()

    def heading(role):
        return unit(np.cross(joints.hinges[role], joints.tails[role] - joints.heads[role]))

    for side, inwards in (("left", -joints.axes[:, 0]), ("right", joints.axes[:, 0])):
        assert heading(f"{side}.upper_arm") @ joints.forward > 0.8
        assert heading(f"{side}.shin") @ joints.forward < -0.8
        closing = [role for role in joints.heads if role.startswith((f"{side}.hand", f"{side}.index", f"{side}.ring"))]
        assert all(heading(role) @ unit(inwards - joints.up) > 0.5 for role in closing)


def test_markers_on_one_spot_still_give_hinges():
    joints = plain_joints(bare_human()[0])
    piled = replace(joints, heads=dict.fromkeys(joints.heads, np.zeros(3)))

    assert np.allclose(np.linalg.norm([*piled.hinges.values()], axis=1), 1)


def test_a_turned_statue_of_loose_triangles_with_its_arms_down():
    vertices, triangles, joints, weights = bare_human(fingers=True)
    vertices, true = vertices.copy(), dict(joints.heads)
    for side, angle in (("left", 0.6), ("right", -0.6)):
        others = tuple(f"{side}.{part}" for part in ("shoulder", "thigh", "shin", "foot", "toe"))
        arm = [role for role in true if role.startswith(side) and role not in others]
        shoulder, turn = true[f"{side}.upper_arm"], about([0, 1.0, 0], angle) - np.eye(3)
        vertices += sum(weights[role] for role in arm)[:, None] * ((vertices - shoulder) @ turn.T)
        true |= {role: true[role] + turn @ (true[role] - shoulder) for role in arm}
    random = np.random.default_rng(1)
    triangles = random.permuted(triangles[random.random(len(triangles)) > 0.02], axis=1)
    loose = vertices[triangles].reshape(-1, 3), np.arange(triangles.size).reshape(-1, 3)
    plinth, stray = box((-0.4, -0.4, -0.15), (0.4, 0.4, 0)), box((9, 9, 9), (9.05, 9.05, 9.05))
    vertices, triangles = together(loose, plinth, stray)
    turn = from_rotation_vectors([0.9, -1.7, 0.6])

    found = finish(find_joints(100 * vertices @ turn.T + 500, triangles))

    assert misses(found, {role: 100 * turn @ place + 500 for role, place in true.items()}).mean() < 3.4  # In cm.
    assert np.allclose(found.axes, turn @ Z_UP, atol=0.1)


def cartoon():
    """The head, neck, trunk, two arms, two legs and two feet."""
    head, neck = box((-0.2, -0.18, 0.58), (0.2, 0.18, 1)), box((-0.05, -0.05, 0.5), (0.05, 0.05, 0.6))
    trunk, arms = box((-0.13, -0.1, 0.2), (0.13, 0.1, 0.54)), both_sides((0.1, -0.04, 0.44), (0.44, 0.04, 0.52))
    legs, feet = both_sides((0.03, -0.04, 0), (0.11, 0.04, 0.22)), both_sides((0.03, -0.04, 0), (0.11, 0.13, 0.05))
    return head, neck, trunk, *arms, *legs, *feet


def test_a_cartoon_with_a_huge_head_mittens_a_sword_and_a_shield_that_faces_away():
    sword, shield = box((-0.41, -0.01, 0.4), (-0.38, 0.01, 1.1)), box((0.25, -0.17, 0.51), (0.6, 0.17, 0.55))

    found = finish(find_joints(*together(*cartoon(), sword, shield)))

    true = {"head": (0, 0, 0.56), "left.upper_arm": (-0.11, 0, 0.48), "right.hand": (0.35, 0, 0.48)}
    true |= {"left.thigh": (-0.07, 0, 0.23), "right.foot": (0.07, 0, 0.05)}
    assert misses(found, true, true).max() < 0.035
    assert np.allclose(found.forward, (0, 1, 0)) and found.heads.keys() == found.without_fingers().heads.keys()


def test_a_cartoon_with_mittens_in_a_robe():
    found = finish(find_joints(*together(*cartoon()[:5], box((-0.15, -0.12, 0), (0.15, 0.12, 0.3)))))

    assert "left.shin" in found.doubts and misses(found, {"left.hand": (0.35, 0, 0.48)}, ["left.hand"]) < 0.035


def test_a_box_of_a_robot_with_low_arms_has_its_head_joint_in_its_neck():
    head, neck = box((-0.09, -0.09, 0.82), (0.09, 0.09, 1)), box((-0.03, -0.03, 0.7), (0.03, 0.03, 0.84))
    trunk, arms = box((-0.25, -0.2, 0.22), (0.25, 0.2, 0.72)), both_sides((0.2, -0.05, 0.3), (0.55, 0.05, 0.4))
    legs, feet = both_sides((0.06, -0.05, 0), (0.17, 0.05, 0.24)), both_sides((0.06, -0.15, 0), (0.17, 0.05, 0.05))

    found = finish(find_joints(*together(head, neck, trunk, *arms, *legs, *feet)))

    assert 0.72 < found.heads["head"][2] < 0.84 and abs(found.heads["left.forearm"][2] - 0.35) < 0.02


def test_legs_that_a_robe_hides_are_doubtful():
    vertices, triangles, joints, _ = bare_human()
    upper = vertices, triangles[(vertices[triangles, 2] > 0.9).all(1)]

    found = finish(find_joints(*together(upper, box((-0.2, -0.17, 0), (0.2, 0.13, 1)))))

    assert {"left.shin", "right.shin"} <= set(found.doubts) and "left.forearm" not in found.doubts
    assert misses(found, joints.heads, ["left.thigh", "left.forearm"]).max() < 0.07


def others():
    vertices, triangles = bare_human()[:2]
    legs = [leg for y in (-0.5, 0.4) for leg in both_sides((0.06, y, 0), (0.16, y + 0.1, 0.55))]
    animal = box((-0.16, -0.5, 0.5), (0.16, 0.5, 0.85)), box((-0.1, -0.75, 0.75), (0.1, -0.45, 1)), *legs
    return {
        "box": box((0, 0, 0), (1, 1, 1)),
        "animal": together(*animal),
        "couple": together((vertices, triangles), (vertices + np.array([1.2, 0, 0]), triangles)),
        "parent and child": together((vertices, triangles), (0.55 * vertices + (0.85, 0, 0), triangles)),
        "bust": (vertices, triangles[(vertices[triangles, 2] > 1.1).all(1)]),
        "sheet": (CORNERS[:3], np.array([[0, 1, 2]])),
        "points": (vertices, np.zeros((0, 3), int)),
        "broken": (vertices * np.nan, triangles),
    }


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("box", "no upright trunk"),
        ("animal", "no upright trunk"),
        ("couple", "two figures"),
        ("parent and child", "two figures"),
        ("bust", "no pair of legs"),
        ("sheet", "no "),
        ("points", "no faces"),
        ("broken", "no faces"),
    ],
)
def test_what_is_no_person_is_refused_with_what_it_lacks(name, cause):
    with pytest.raises(NoHumanoid, match=cause):
        finish(find_joints(*others()[name]))
