"""Clean-up and the warp beneath it, on motions whose right result is known."""

from dataclasses import replace

import kinemime
import numpy as np
import pytest
from kinemime.errors import KinemimeError
from kinemime.motion import formats
from kinemime.motion.cleanup import clean_up, feet, hinges, targets
from kinemime.motion.cleanup.limbs import limb
from kinemime.motion.clip import Clip, with_fingers
from kinemime.motion.constraints import LIMBS, KeyPoses, RootPath, Target, along, read_constraints
from kinemime.motion.rotations import about, from_quaternions, from_rotation_vectors, inverse
from kinemime.motion.skeleton import built_in, table
from kinemime.motion.splicing import UP, calmed, headings, joined, part, sampled, shifted, turned, wrapped
from kinemime.motion.warp import Warp
from kinemime.tools.benchmark_directing import figures, misses, seam_ratios, slide
from numpy.testing import assert_allclose, assert_array_equal
from support.sample_clips import stranger, sway
from support.walker import walk

SKELETONS = ["soma30", "g1", "smplx"]


def clearances(clip):
    return feet.clearances(clip, feet.feet_of(clip.skeleton)).reshape(-1, 4)


def skating(clip):
    return shifted(clip, np.arange(clip.frames)[:, None] * [0.001, 0, 0.004])


def keys_of(clip, frames, parts=None):
    poses = part(clip, np.array(frames))
    return KeyPoses(np.array(frames), poses, poses.root_positions[:, ::2], parts)


def assert_on_hinges(clip):
    hinged = [0]
    for hinge in table("g1")["hinges"]:
        turn = inverse(from_quaternions(hinge["rest_xyzw"])) @ clip.rotations[:, hinge["joint"]]
        assert_allclose(turn @ hinge["axis"], np.tile(hinge["axis"], (clip.frames, 1)), atol=1e-9)
        hinged.append(hinge["joint"])
    assert np.abs(np.delete(clip.rotations, hinged, 1) - np.eye(3)).max() < 1e-9


@pytest.mark.parametrize("frames", [1, 2, 3, 4, 40])
def test_a_warp_is_the_least_squares_answer(frames):
    random = np.random.default_rng(frames)
    steps, pulls, at = random.normal(size=(frames - 1, 2)), random.normal(size=(1, 2)), np.array([frames // 2])
    anchors, goals = np.full(frames, 1 / 15), np.zeros((frames, 2))
    anchors[at], goals[at] = 2, 2 * pulls
    rows = [np.diag(anchors), *(w * np.diff(np.eye(frames), n, 0) for n, w in ((1, 1), (2, 3), (3, 27**0.5)))]
    sides = [goals, *(w * np.diff(steps, n, 0) for n, w in ((0, 1), (1, 3), (2, 27**0.5)))]

    change = Warp(frames, 2, 30, reach=0.5).follow(steps).pull(at, pulls, 4).solve()

    assert_allclose(change, np.linalg.lstsq(np.vstack(rows), np.vstack(sides), rcond=None)[0], atol=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_a_warp_keeps_to_its_bounds_and_pins(seed):
    low = 0.05 * np.sin(np.arange(100) / np.random.default_rng(seed).uniform(2, 8))
    low[40:60] = -np.inf

    change = Warp(100, 1, 30, 0.2).pin(np.array([50]), -0.02).solve_between(low)

    assert (change - low).min() > -1e-3 and change.max() < 0.06
    assert change[50] == pytest.approx(-0.02)


def test_sampling_passes_through_the_frames_and_curves_between_them():
    coarse, fine = sway("soma30", 20, fps=10), sway("soma30", 58, fps=30)

    result = sampled(coarse, np.arange(58) / 3, 30)

    assert_allclose(result.rotations[::3], coarse.rotations, atol=1e-9)
    assert np.abs(result.rotations - fine.rotations)[3:-3].max() < 2e-4  # Straight lines miss by 2e-3.


def test_calming_removes_a_jump_and_leaves_what_is_far_from_it():
    clip = walk(frames=180)
    broken = joined([part(clip, slice(90)), turned(shifted(part(clip, slice(90, None)), [0.1, 0, 0]), 0.3)])

    result = calmed(broken, np.array([90]))

    assert seam_ratios(broken, [90])[1] > 5 and max(seam_ratios(result, [90])) < 1.05
    assert_allclose(result.positions[:20], clip.positions[:20], atol=1e-3)


@pytest.mark.parametrize("skeleton", SKELETONS)
def test_a_clean_walk_stays_as_it_is(skeleton):
    clip = walk(skeleton)

    assert_allclose(clean_up(clip).positions, clip.positions, atol=2e-3)


@pytest.mark.parametrize("skeleton", SKELETONS)
def test_skating_feet_are_planted_without_a_pop(skeleton):
    clip = skating(walk(skeleton))

    result = clean_up(clip)

    assert slide(clip) > 10 and slide(result) < 0.2
    assert_array_equal(result.contacts, clip.contacts)
    assert figures(result)["acceleration, m/s2"] < 1.2 * figures(clip)["acceleration, m/s2"]


@pytest.mark.parametrize("skeleton", SKELETONS)
@pytest.mark.parametrize("height", [0.06, -0.05])
def test_a_floating_walk_comes_down_on_flat_soles(skeleton, height):
    clip = walk(skeleton)

    result = clean_up(shifted(clip, height * UP))

    assert_allclose(result.root_positions, clip.root_positions, atol=3e-3)
    assert np.abs(clearances(result)[clip.contacts]).max() < 2e-3


def test_feet_on_steps_are_planted_there():
    stairs = walk(frames=120, rise=0.15)

    result = clean_up(skating(stairs))

    assert slide(result) < 0.5
    assert_allclose(clearances(result)[stairs.contacts], clearances(stairs)[stairs.contacts], atol=0.01)


def test_feet_that_are_not_planted_stay_out_of_the_floor_too():
    clip = walk()

    result = clean_up(replace(shifted(clip, -0.05 * UP), contacts=np.zeros_like(clip.contacts)))

    assert clearances(result).min() > -3e-3 and with_fingers(result).positions[..., 1].min() > -1e-3


@pytest.mark.parametrize("skeleton", SKELETONS)
@pytest.mark.parametrize("pitch", [-1.7, 1.7])
def test_a_body_that_falls_over_stays_out_of_the_floor(skeleton, pitch):
    clip, fallen = standing(skeleton, 60), np.sin(np.linspace(0, np.pi / 2, 60)) ** 2
    rotations, root = clip.rotations.copy(), clip.root_positions * (1 - fallen[:, None] * UP)
    rotations[:, 0] = about([1, 0, 0], pitch * fallen)
    if skeleton != "g1":  # An arm reaches out to break the fall.
        rotations[:, limb(clip.skeleton, "LeftHand").top] = about(UP, -0.4 * pitch * fallen)
    clip = replace(clip, rotations=rotations, root_positions=root, contacts=~clip.contacts)

    result = clean_up(clip)

    assert clip.positions[..., 1].min() < -0.04 and with_fingers(result).positions[..., 1].min() > -5e-3
    assert result.positions[-1, :, 1].min() < 0.05 and np.abs(np.diff(result.positions, 2, 0)).max() < 0.03


def test_a_body_in_the_air_stays_there():
    clip = replace(shifted(walk(), 0.05 * UP), contacts=np.zeros((90, 4), bool))

    assert_allclose(clean_up(clip).positions, clip.positions, atol=1e-6)


@pytest.mark.parametrize("skeleton", SKELETONS)
def test_paths_and_waypoints_are_met(skeleton):
    clip = walk(skeleton)
    z = clip.root_positions[:, 2]
    path = along(np.stack([0.06 * z**2, 1.1 * z], 1), 0, 89)
    waypoint = RootPath(np.array([60]), np.array([[0.3, z[60]]]), np.array([[np.cos(0.4), np.sin(0.4)]]))

    on_path, on_waypoint = clean_up(clip, [path]), clean_up(clip, [waypoint])

    assert np.linalg.norm(on_path.root_positions[:, ::2] - path.points, axis=-1).max() < 0.045
    assert_allclose(on_waypoint.root_positions[60, ::2], waypoint.points[0], atol=1e-6)
    assert wrapped(headings(on_waypoint)[60]) == pytest.approx(0.4, abs=1e-3)
    assert max(slide(on_path), slide(on_waypoint)) < 1.5


@pytest.mark.parametrize("skeleton", SKELETONS)
@pytest.mark.parametrize("parts", [None, LIMBS, ("LeftHand",), ("RightFoot", "Hips")])
def test_keys_are_met_without_a_pop(skeleton, parts):
    clip = walk(skeleton)
    swings = sway(skeleton, 90).rotations
    swings[:, [0, *(joint for foot in feet.feet_of(clip.skeleton) for joint in foot.leg.joints)]] = np.eye(3)
    other = replace(clip, rotations=clip.rotations @ swings)
    keys = keys_of(hinges.limited(shifted(other, [0.08, 0, 0.05])), [25, 70], parts)

    result = clean_up(clip, [keys])

    assert min(misses(clip, [keys]).values()) > 3 and max(misses(result, [keys]).values()) < 0.5
    assert seam_ratios(result, keys.frames)[1] < 1.2 and slide(result) < 1.5


def standing(skeleton, frames=1):
    """With soft knees, on both feet."""
    body = built_in(skeleton)
    clip = Clip(body, np.tile(np.eye(3), (frames, len(body), 1, 1)), np.zeros((frames, 3)), np.ones((frames, 4), bool))
    upright = hinges.limited(shifted(clip, -clearances(clip).min() * UP))
    clip = replace(shifted(upright, -0.02 * UP), rotations=upright.rotations.copy())
    for leg in (foot.leg for foot in feet.feet_of(body)):
        if skeleton == "g1":
            clip.rotations[:, leg.middle] = about([1, 0, 0], 0.3)
        clip = leg.reach(clip, upright.positions[:, leg.end], upright.world_rotations[:, leg.end])
    return hinges.limited(clip)


@pytest.mark.parametrize("skeleton", SKELETONS)
@pytest.mark.parametrize(
    ("way", "turn"), [((0, 0, 0.4), 0), ((-0.35, 0, 0), 0), ((0.2, 0, -0.5), 0.5), ((0, 0, 0), 1.5), ((0, 0, 0.9), 0)]
)
def test_a_glide_between_two_key_poses_becomes_steps(skeleton, way, turn):
    progress = np.linspace(0, 1, 75)
    glide = turned(shifted(standing(skeleton, 75), np.outer(progress, way)), turn * progress)
    keys = keys_of(glide, [0, 74])

    result = clean_up(glide, [keys])

    down = result.contacts.reshape(-1, 2, 2).any(-1)
    assert slide(glide) > 5 and slide(result) < 1 and max(misses(result, [keys]).values()) < 0.5
    assert down.any(1).all() and (clearances(result).reshape(-1, 2, 2).min(-1).max(0) > 0.02).all()  # Each lifts 2 cm.
    assert clearances(result).min() > -0.005 and seam_ratios(result, keys.frames)[1] < 1
    left, right = (result.positions[:, foot.leg.end] for foot in feet.feet_of(result.skeleton))
    assert np.linalg.norm(left - right, axis=-1).min() > 0.08  # m: the legs do not cross.


def test_a_foot_that_leaves_for_a_key_in_the_air_does_not_snap():
    clip = walk()
    late = replace(clip, contacts=clip.contacts.copy())
    late.contacts[48:51, :2] = True  # The left foot lifts at frame 48.

    result = clean_up(late, [keys_of(clip, np.arange(52, 57))])

    assert seam_ratios(result, [52], np.max)[1] < 1.1 and slide(result) < 0.5


def test_a_drift_that_the_legs_can_make_up_for_takes_no_step():
    drifting = shifted(standing("soma30", 60), np.outer(np.linspace(0, 1, 60), [0.1, 0, 0]))

    result = clean_up(drifting)

    assert result.contacts.all() and slide(result) < 0.1


def test_only_the_foot_that_a_key_moves_takes_a_step():
    clip, leg = standing("soma30", 45), feet.feet_of(built_in("soma30"))[0].leg
    goals = clip.positions[:, leg.end] + np.outer(np.linspace(0, 1, 45), [0.12, 0, 0.05])
    keys = keys_of(leg.reach(clip, goals, clip.world_rotations[:, leg.end]), [0, 44])

    result = clean_up(clip, [keys])

    assert not result.contacts[:, :2].all() and result.contacts[:, 2:].all() and slide(result) < 0.5


@pytest.mark.parametrize("skeleton", SKELETONS)
def test_targets_get_poses_with_no_model_and_keep_their_turn(skeleton):
    path, reached = along(np.array([[0, 0], [0, 2.0]]), 0, 40), part(walk(skeleton), np.array([0]))
    end = limb(reached.skeleton, "LeftHand").end
    places = reached.positions[:, end] + [0, 0.1, 1.1] - reached.root_positions * [1, 0, 1]
    target = Target(np.array([20]), "LeftHand", places, reached.world_rotations[:, end])

    same, keys = targets.standing([path, target], reached.skeleton)

    assert same is path and keys.parts == ("LeftHand",)
    assert_allclose(keys.points, [[0, 1]], atol=1e-6)
    assert_allclose(keys.poses.positions[:, end], places, atol=0.01)
    assert_allclose(keys.poses.world_rotations[:, end], target.turns, atol=0.05)


def test_a_later_waypoint_moves_a_key_pose_that_it_contradicts():
    clip = walk()
    keys = keys_of(clip, [45])
    waypoint = RootPath(keys.frames, keys.points + np.array([0.4, 0]))

    moved, stayed = clean_up(clip, [keys, waypoint]), clean_up(clip, [waypoint, keys])

    assert_allclose(moved.positions[45], clip.positions[45] + [0.4, 0, 0], atol=1e-4)
    assert_allclose(stayed.positions[45], clip.positions[45], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "place"), [("LeftHand", (0.3, 0.5, 1.6)), ("RightHand", (-0.3, 1.8, 1.2)), ("LeftFoot", (0.1, 0.4, 1.5))]
)
def test_a_bare_target_is_reached_and_the_fingers_stay(name, place):
    clip, target = with_fingers(walk()), Target(np.array([45]), name, np.array([place]))
    clip.rotations[:, 20] = about([0, 0, 1], 1.0)

    result = kinemime.clean_up(clip, [target])

    assert misses(result, [target])["bare targets, cm"] < 0.5
    assert_array_equal(result.rotations[:, 20], clip.rotations[:, 20])


@pytest.mark.parametrize("skeleton", SKELETONS)
@pytest.mark.parametrize("frames", [1, 2, 3, 5, 40])
def test_noise_comes_out_as_rotations_and_the_same_each_time(skeleton, frames):
    random, body = np.random.default_rng(frames), built_in(skeleton)
    rotations = from_rotation_vectors(random.normal(size=(frames, len(body), 3)))
    clip = Clip(body, rotations, random.normal(size=(frames, 3)), random.random((frames, 4)) < 0.5)
    constraints = [keys_of(walk(skeleton), [frames // 2]), keys_of(walk(skeleton), [0], LIMBS[::3])]

    result = clean_up(clip, constraints, np.array([frames - 1]))

    assert np.abs(inverse(result.rotations) @ result.rotations - np.eye(3)).max() < 1e-6
    assert np.abs(result.root_positions).max() < 10
    assert_array_equal(clean_up(clip, constraints, np.array([frames - 1])).rotations, result.rotations)


def test_g1_ends_on_its_hinges_and_inside_its_limits(tmp_path):
    clip = walk("g1")
    wild = from_rotation_vectors(
        np.sin(np.arange(90) / 9)[:, None, None] * np.random.default_rng(0).normal(size=(34, 3))
    )

    result = clean_up(replace(clip, rotations=clip.rotations @ wild))
    formats.write(result, tmp_path / "g1.csv")

    assert_on_hinges(result)
    angles, limits = np.loadtxt(tmp_path / "g1.csv", delimiter=",")[:, 7:], [h["range"] for h in table("g1")["hinges"]]
    assert_array_equal(angles.clip(*np.transpose(limits)), angles)
    assert_allclose(formats.read(tmp_path / "g1.csv").positions, result.positions, atol=1e-6)


def test_clean_up_names_the_skeletons_that_it_takes():
    with pytest.raises(KinemimeError, match="SOMA, G1 or SMPL-X"):
        kinemime.clean_up(sway(stranger()))


def test_kimodos_own_clips_meet_the_targets(shared):
    paths = [path for path in (shared / "clips").glob("*.npz") if path.stem != "soma_skin"]
    assert len(paths) > 10
    for path in paths:
        clip, file = formats.read(path), path.with_suffix(".constraints.json")
        constraints = read_constraints(file, clip.skeleton) if file.exists() else []

        result = clean_up(clip, constraints)

        found = figures(result, constraints)
        assert found["slide, cm/s"] < 1.5 and found["lowest foot joint, cm"] > 0, path.name
        assert found.get("seam acceleration / rest", 0) < 1, path.name
        assert found.get("seam jolt of any joint", 0) < 1, path.name
        assert all(miss < (6 if "path" in kind else 2) for kind, miss in misses(result, constraints).items()), path.name
        if clip.skeleton.name == "g1":
            assert_on_hinges(result)
