"""Constraints files, and the warnings about what they ask for."""

import json

import numpy as np
import pytest
from kinemime.engine.kimodo.features import Layout
from kinemime.engine.kimodo.observations import observe
from kinemime.errors import KinemimeError
from kinemime.motion.constraint_checks import feasibility_warnings
from kinemime.motion.constraints import KeyPoses, RootPath, Target, along, read_constraints, write_constraints
from kinemime.motion.skeleton import built_in
from kinemime.motion.splicing import part, shifted
from numpy.testing import assert_allclose, assert_array_equal
from support.sample_clips import sway

SOMA = built_in("soma30")
WAYPOINT = {"type": "root2d", "frame_indices": [7], "smooth_root_2d": [[0, 1]]}
POSE = {"frame_indices": [7], "local_joints_rot": [[[0, 0, 0]] * 30], "root_positions": [[0, 1, 0]]}


def waypoint(frame, x, z):
    return RootPath(np.array([frame]), np.array([[x, z]], float))


def assert_same_demands(first, second, skeleton):
    (values, mask), (wanted, wanted_mask) = (observe(Layout(skeleton, 30), each, 300) for each in (first, second))
    assert mask.any()
    assert_array_equal(mask, wanted_mask)
    assert_allclose(values, wanted, atol=1e-9)


@pytest.mark.parametrize("skeleton", ["soma30", "g1", "smplx"])
def test_what_is_written_is_read_back(tmp_path, skeleton):
    random, poses = np.random.default_rng(0), sway(skeleton, 3)
    constraints = [along(random.normal(size=(5, 2)), 10, 40), waypoint(3, 1, 2)]
    for parts in (None, ("LeftHand",), ("RightHand", "LeftFoot"), ("Hips", "RightFoot")):
        constraints.append(KeyPoses(random.permutation(60)[:3], poses, random.normal(size=(3, 2)), parts))
    target = Target(np.array([4]), "LeftHand", random.normal(size=(1, 3)))

    write_constraints(tmp_path / "c.json", [*constraints, target])

    *read, read_target = read_constraints(tmp_path / "c.json", poses.skeleton)
    assert_same_demands(read, constraints, poses.skeleton)
    assert_array_equal(read_target.positions, target.positions)


def test_upstreams_files_are_written_back_as_upstream_has_them(shared, tmp_path):
    files = sorted((shared / "clips").glob("*.constraints.json"))
    assert files
    for file in files:
        skeleton = built_in("g1") if file.name.startswith("g1") else SOMA
        constraints = read_constraints(file, skeleton)

        write_constraints(tmp_path / "c.json", constraints)

        assert_same_demands(read_constraints(tmp_path / "c.json", skeleton), constraints, skeleton)
        theirs, ours = (json.loads(each.read_bytes()) for each in (file, tmp_path / "c.json"))
        assert [(entry["type"], set(entry)) for entry in ours] == [(entry["type"], set(entry)) for entry in theirs]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "c.json").write_text("[]")

    with pytest.raises(KinemimeError, match="NaN"):
        write_constraints(path, [waypoint(0, np.nan, 0)])

    assert path.read_text() == "[]" and len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (WAYPOINT | {"type": "path"}, "'path' is unknown. Choose from root2d"),
        (WAYPOINT | {"frame_indices": [-4]}, "counted from 0, not -4"),
        (WAYPOINT | {"frame_indices": [1.5]}, "whole numbers.*1.5"),
        (WAYPOINT | {"frame_indices": [1, 2]}, r"smooth_root_2d .*\[2, 2\]"),
        (WAYPOINT | {"smooth_root_2d": [[0, float("nan")]]}, "smooth_root_2d must hold numbers"),
        (WAYPOINT | {"global_root_heading": [[90, 0]]}, "no cosine and sine at frame 7"),
        (POSE | {"type": "end-effector", "joint_names": ["left_hand"]}, "at frame 7.*left_hand.*Choose from LeftHand"),
        (POSE | {"type": "fullbody", "local_joints_rot": [[[0, 0, 0]] * 34]}, "34 joints.*soma30 has 30"),
        ({"type": "target", "frame_indices": [7], "joint_name": "Nose"}, "at frame 7.*Nose"),
    ],
)
def test_a_bad_constraint_is_refused_by_its_place(tmp_path, entry, message):
    (path := tmp_path / "c.json").write_text(json.dumps([WAYPOINT, entry]))

    with pytest.raises(KinemimeError, match=rf"c\.json, constraint 2.*{message}"):
        read_constraints(path, SOMA)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_with_an_emptied_constraint_is_read(tmp_path, encoding):
    (path := tmp_path / "c.json").write_text(json.dumps([WAYPOINT | {"frame_indices": []}, WAYPOINT]), encoding)

    assert [each.points.tolist() for each in read_constraints(path, SOMA)] == [[[0, 1]]]


@pytest.mark.parametrize("angle", np.arange(4) * np.pi / 2)
def test_a_path_is_even_and_faces_the_way_it_goes(angle):
    direction = np.array([np.sin(angle), np.cos(angle)])

    path = along(np.array([0, 0.1, 0.1, 3])[:, None] * direction, 5, 35)

    assert_allclose(path.points, np.linspace(0, 3, 31)[:, None] * direction, atol=1e-9)
    assert_allclose(path.headings, np.tile(direction[::-1], (31, 1)), atol=1e-9)


def test_contradictions_are_named_with_their_frames():
    pose = part(sway("soma30"), slice(1))
    body = KeyPoses(np.array([30]), pose, np.zeros((1, 2)))
    hand = KeyPoses(body.frames, shifted(pose, [0, 0.3, 0]), body.points, ("LeftHand",))
    twice = RootPath(np.array([60, 60]), np.array([[0, 0], [0, 1.0]]))

    assert feasibility_warnings([body, waypoint(30, 0.05, 0), waypoint(60, 1, 0)], 30, {}) == []
    assert feasibility_warnings([body, waypoint(9, 0, 0), waypoint(30, 1, 0)], 30, {}) == [
        "Constraints 1 and 3 contradict each other at frame 30. The later one wins."
    ]
    assert "Constraints 1 and 2 contradict" in feasibility_warnings([body, hand], 30, {})[0]
    assert "Constraint 1 contradicts itself at frame 60" in feasibility_warnings([twice], 30, {})[0]


def test_an_impossible_speed_is_named_with_its_frames():
    assert feasibility_warnings([waypoint(30, 0, 6)], 30, {0: np.zeros(2)}) == []
    assert "20.0 m/s between frames 0 and 30" in feasibility_warnings([waypoint(30, 0, 20)], 30, {0: np.zeros(2)})[0]


def test_kimodos_own_files_raise_no_doubts(shared):
    found = {
        file.name: feasibility_warnings(
            read_constraints(file, built_in("g1") if "g1" in file.name else SOMA), 30, {0: np.zeros(2)}
        )
        for file in (shared / "clips").glob("*.constraints.json")
    }
    assert found and not any(found.values())
