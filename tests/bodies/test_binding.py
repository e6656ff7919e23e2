"""Weights for a bare mesh, given its joints."""

from dataclasses import replace

import numpy as np
import pytest
from kinemime.bodies.rigging.voxels import Voxels
from kinemime.bodies.rigging.weights import bind
from kinemime.motion.rotations import about
from kinemime.progress import finish
from support.bare_bodies import bare_human


def tube(centre, radii, height, around=32, rings=12):
    """Open at both ends. `radii` are across and deep."""
    angle, z = np.meshgrid(np.arange(around) * 2 * np.pi / around, np.linspace(-height / 2, height / 2, rings))
    vertices = np.stack([radii[0] * np.cos(angle), radii[1] * np.sin(angle), z], -1).reshape(-1, 3) + centre
    a = np.arange(around * (rings - 1))
    b = a - a % around + (a + 1) % around
    return vertices, np.concatenate([np.c_[a, b, b + around], np.c_[a, b + around, a + around]])


def bound(joints, *parts):
    """For each part, the weights [vertices] by role."""
    starts = np.cumsum([0, *(len(vertices) for vertices, _ in parts)])
    triangles = np.concatenate([faces + start for (_, faces), start in zip(parts, starts, strict=False)])
    skin = finish(bind(np.concatenate([vertices for vertices, _ in parts]), triangles, joints))
    assert skin.weights.shape[1] == 4 and skin.weights.min() >= 0 and (skin.weights.sum(1) == 1).all()
    table = np.array([(skin.weights * (skin.bones == number)).sum(1) for number in range(len(joints.heads))])
    return [dict(zip(joints.heads, each, strict=True)) for each in np.split(table, starts[1:-1], 1)]


def total(weights, side, *parts):
    return sum(each for role, each in weights.items() if role.startswith(tuple(f"{side}.{part}" for part in parts)))


def test_an_open_tube_is_solid_and_the_gap_beside_it_is_not():
    left, right = tube((-0.12, 0, 0), (0.1, 0.1), 1), tube((0.12, 0, 0), (0.1, 0.1), 1)
    grid = Voxels.of(np.r_[left[0], right[0]], np.r_[left[1], right[1] + len(left[0])], 0.01)

    assert grid.solid[grid.cells(np.array([[0.12, 0, 0], [0, 0, 0]]))].tolist() == [True, False]


@pytest.mark.parametrize("is_inside_out", [False, True])
def test_an_arm_that_presses_on_the_body_does_not_pull_it(is_inside_out):
    vertices, triangles, joints, true = bare_human()
    arm = total(true, "left", "upper_arm", "forearm", "hand", "thumb", "index", "middle", "ring", "little")
    shoulder, turn = joints.heads["left.upper_arm"], about([0, 1.0, 0], 0.72) @ about([1.0, 0, 0], 0.2)

    def lowered(places):
        hanging = ("left.forearm", "left.hand")
        return places | {role: turn @ (places[role] - shoulder) + shoulder for role in hanging if role in places}

    vertices = vertices + arm[:, None] * ((vertices - shoulder) @ turn.T + shoulder - vertices)
    joints = replace(joints, heads=lowered(joints.heads), tips=lowered(joints.tips))
    (weights,) = bound(joints, (vertices, triangles[:, ::-1] if is_inside_out else triangles))

    found, is_low = total(weights, "left", "upper_arm", "forearm", "hand"), vertices[:, 2] < shoulder[2] - 0.2
    assert found[is_low & (arm == 0)].max() < 0.05 and found[is_low & (arm > 0.99)].min() > 0.95
    right_leg = (total(true, "right", "thigh", "shin", "foot") > 0.99) & (vertices[:, 2] < 0.72)
    assert total(weights, "left", "thigh", "shin", "foot")[right_leg].max() < 0.02


def test_a_skirt_blends_a_button_a_pack_and_a_staff_are_rigid_and_seams_stay_shut():
    vertices, triangles, joints, _ = bare_human()
    is_cut_off = (vertices[triangles, 2].mean(1) > 0.5).repeat(3)  # At the knees, and moved by half a millimetre.
    soup = vertices[triangles.ravel()] + 5e-4 * is_cut_off[:, None], np.arange(triangles.size).reshape(-1, 3)
    skirt = tube((0, -0.02, 0.7), (0.25, 0.17), 0.45, around=64)
    button, pack = tube((0, -0.125, 1.13), (0.01, 0.01), 0.03), tube((0, 0.2, 1.25), (0.19, 0.08), 0.35)
    staff = tube((joints.heads["left.hand"] + joints.tips["left.hand"]) / 2, (0.015, 0.015), 1.5)
    body, on_skirt, *props = bound(joints, soup, skirt, button, pack, staff)

    first = np.unique(triangles.ravel(), return_index=True, return_inverse=True)
    assert all((each == each[first[1]][first[2]]).all() for each in body.values())
    hem = total(on_skirt, "left", "thigh", "shin")[:64]
    assert hem.max() > 0.95 and hem.min() < 0.05 and np.abs(np.diff(hem)).max() < 0.25
    assert all(np.ptp(each) == 0 for prop in props for each in prop.values())
    assert sum(props[1][role][0] for role in ("spine.1", "spine.2", "spine.3")) > 0.9
    assert props[2]["left.hand"].min() == 1


def test_each_finger_moves_its_own_flesh():
    vertices, triangles, joints, true = bare_human("low", fingers=True)
    (weights,) = bound(joints, (vertices, triangles))

    for finger in ("thumb", "index", "middle", "ring", "little"):
        own = total(true, "left", f"{finger}.2", f"{finger}.3") > 0.9
        assert own.any() and total(weights, "left", finger)[own].min() > 0.9, finger
