"""Edits of clips, from Python and from the command line."""

import math
import re
from dataclasses import replace

import kinemime
import numpy as np
import pytest
from kinemime import edit
from kinemime.cli import main
from kinemime.edits.mirror import _swapped
from kinemime.jobs.generate import Generation, request_of
from kinemime.motion import formats, gaits, loops
from kinemime.motion.cleanup import hinges
from kinemime.motion.rotations import about, from_rotation_vectors, inverse, rotate
from kinemime.motion.splicing import UP, headings, part, shifted, turned, wrapped
from kinemime.progress import finish
from kinemime.retarget.source import SourceMotion
from numpy.testing import assert_allclose, assert_array_equal
from support.rig_builders import walk
from support.sample_clips import stranger, sway

WALK = walk(90)
CYCLE = loops.closed(part(WALK, slice(37)), cleanup=False)
QUICK = {"model": "starter", "steps": 6, "threads": 1, "precision": "exact"}


def joint(clip, name):
    return clip.positions[:, clip.skeleton.names.index(name)]


def speeds(clip):
    return np.linalg.norm(np.diff(clip.positions, axis=0), axis=-1).mean(1) * clip.fps


def slide(clip):
    """Of planted ankles, in m/s."""
    feet = SourceMotion(clip).feet[:, ::2]
    held = clip.contacts[1:, ::2] & clip.contacts[:-1, ::2]
    return (np.linalg.norm(np.diff(feet, axis=0), axis=-1) * clip.fps)[held].mean()


@pytest.mark.parametrize("skeleton", ["soma30", "soma77", "g1", "smplx", stranger()])
def test_a_mirror_shows_the_other_side_and_twice_the_clip_again(skeleton):
    clip = sway(skeleton)
    once = edit(clip, mirror=True)

    ours, theirs = SourceMotion(once), SourceMotion(clip)
    for role in ours.figure.bones:
        lopsided = 0.04 if skeleton == "smplx" else 0.005  # m, by which the skeleton's own sides differ.
        assert_allclose(ours.position(role), theirs.position(_swapped(role)) * [-1, 1, 1], atol=lopsided)
    assert_array_equal(once.contacts, clip.contacts[:, [2, 3, 0, 1]])
    assert_allclose(edit(once, mirror=True).positions, clip.positions, atol=1e-6)


def test_a_mirror_allows_for_a_rest_pose_with_one_arm_down():
    skeleton = stranger()
    arm = SourceMotion(sway(skeleton)).figure
    offsets = skeleton.offsets.copy()
    below = arm.rig.below(arm.bones["left.upper_arm"])
    offsets[below] = rotate(about([0, 0, 1.0], -0.6), offsets[below])
    clip = sway(replace(skeleton, offsets=offsets))

    once = edit(clip, mirror=True)

    assert_allclose(
        SourceMotion(once).position("left.hand"), SourceMotion(clip).position("right.hand") * [-1, 1, 1], atol=1e-6
    )
    assert_allclose(edit(once, mirror=True).positions, clip.positions, atol=1e-6)


def test_convert_trims_then_retimes_and_leaves_its_source(tmp_path):
    formats.write(WALK, source := tmp_path / "walk.npz")
    kept, out = source.read_bytes(), tmp_path / "out.npz"

    assert main(["convert", str(source), "-o", str(out), "--range", "10", "70", "--speed", "2"]) == 0

    assert_allclose(formats.read(out).positions, WALK.positions[10:71:2], atol=1e-5)
    assert source.read_bytes() == kept


def test_slow_motion_has_no_kinks():
    slow = edit(WALK, speed=0.25)

    assert slow.frames == 4 * (WALK.frames - 1) + 1
    jolts = [np.abs(np.diff(each.positions, 2, axis=0)).max() for each in (slow, WALK)]
    assert jolts[0] < jolts[1] / 7  # Straight lines between the old frames would give a quarter.


def test_in_place_keeps_the_sway_and_is_undone_after_other_edits(tmp_path):
    still = edit(WALK, in_place=True)
    kinemime.save(edit(still, mirror=True, range=(5, 60)), tmp_path / "still.npz")

    assert np.ptp(still.root_positions[:, 2]) < 0.01 < 0.03 < np.ptp(still.root_positions[:, 0])
    back = edit(kinemime.load(tmp_path / "still.npz"), travel=True)
    assert_allclose(back.positions, edit(WALK, mirror=True, range=(5, 60)).positions, atol=1e-5)
    with pytest.warns(UserWarning, match="no travel to put back"):
        edit(part(WALK, np.zeros(9, int)), travel=True)


def test_steps_on_the_spot_show_their_travel():
    on_the_spot = shifted(WALK, -WALK.root_positions * [0, 0, 1])

    assert_allclose(edit(on_the_spot, travel=True).positions, WALK.positions, atol=0.05)


@pytest.mark.parametrize("is_built_in", [True, False])
def test_any_walk_becomes_a_loop_with_a_speed_and_a_direction(is_built_in):
    skeleton = (
        WALK.skeleton if is_built_in else replace(WALK.skeleton, name="custom", offsets=WALK.skeleton.offsets / 2)
    )
    clip = replace(WALK, skeleton=skeleton, root_positions=WALK.root_positions / (2 - is_built_in))
    speed = 0.9 / (2 - is_built_in)

    loop = edit(clip, mirror=True, loop=True, loop_speed=speed, direction=20)

    assert loop.skeleton is skeleton and loops.ends_meet(loop) and slide(loop) < 0.02
    assert_allclose(gaits.velocity_of(loop), about(UP, math.radians(20)) @ [0, 0, speed], atol=0.01)
    assert loop.contacts[0, :2].any() and not loop.contacts[-2, :2].any()
    with pytest.warns(UserWarning, match="far from the take's own"):
        edit(clip, loop=True, direction="back")


def test_hand_shapes_close_in_order_and_move_nothing_else():
    def openness(clip, side):
        return np.linalg.norm(joint(clip, f"{side}HandMiddleEnd") - joint(clip, f"{side}Hand"), axis=-1)

    shapes = [edit(WALK, hands=shape) for shape in ("fist", "grip", "relaxed", "flat")]
    brief = edit(WALK, left_hand=shapes[0], hands_range=(30, 40))

    assert (np.diff([openness(clip, "Right").mean() for clip in shapes]) > 0.005).all()
    assert_allclose(openness(brief, "Left")[30:41], openness(shapes[0], "Left")[30:41], atol=1e-3)
    assert_allclose(brief.positions[np.r_[:23, 48:90]], WALK.positions[np.r_[:23, 48:90]], atol=1e-9)
    moved = np.array(WALK.skeleton.names)[np.abs(brief.positions - WALK.positions).max((0, 2)) > 1e-9]
    assert all(name.startswith("LeftHand") and name != "LeftHand" for name in moved)


@pytest.mark.parametrize("skeleton", ["soma30", "g1", "smplx"])
def test_a_pinned_hand_is_on_its_target(skeleton):
    clip = hinges.limited(sway(skeleton, frames=40))
    clip = shifted(clip, -clip.root_positions * [1, 0, 1])
    body = SourceMotion(clip)
    place = 0.3 * body.position("right.upper_arm")[20] + 0.7 * body.position("right.hand")[20] + [0, -0.03, 0.05]

    pinned = edit(clip, pin_right=place, pin_range=(15, 25))

    assert np.linalg.norm(SourceMotion(pinned).position("right.hand")[15:26] - place, axis=-1).max() < 0.01
    assert_allclose(hinges.limited(pinned).rotations, pinned.rotations, atol=1e-6)
    assert_allclose(pinned.positions[0], clip.positions[0], atol=1e-4)


def test_a_hand_rides_on_the_other_and_says_when_it_cannot_reach():
    reaching = edit(WALK, pin_left=(0.15, 1.2, 0.9), pin_right=(-0.1, 1.2, 0.9), pin_range=(23, 33))

    both = SourceMotion(edit(reaching, pin_left="other", pin_range=(23, 33)))

    offsets = rotate(inverse(both.turn("right.hand")), both.position("left.hand") - both.position("right.hand"))
    assert np.ptp(offsets[23:34], axis=0).max() < 0.01 < np.ptp(offsets, axis=0).max()
    with pytest.warns(UserWarning, match=r"right hand's pin is up to \d+ cm out of reach at frames \d+ to 89"):
        edit(WALK, pin_right="still")


def test_a_layer_from_another_skeleton_moves_only_its_parts():
    layer = sway("smplx", frames=20)

    result = edit(WALK, layer=layer, parts="right-arm", layer_range=(40, 59))

    moved = np.array(WALK.skeleton.names)[np.abs(result.positions - WALK.positions).max((0, 2)) > 1e-9]
    assert all(name.startswith(("RightArm", "RightForeArm", "RightHand")) for name in moved)
    assert (joint(result, "RightHand") - joint(WALK, "RightHand"))[40:60, 1].min() > 0.2  # The layer's arms are out.
    assert_allclose(result.positions[:24], WALK.positions[:24], atol=1e-9)


def test_legs_from_a_loop_repeat_and_carry_the_body_along():
    standing = part(WALK, np.zeros(100, int))

    result = edit(standing, layer=CYCLE, parts="lower_body")

    feet = joint(CYCLE, "LeftFoot") - CYCLE.root_positions[0] * [1, 0, 1]
    assert_allclose(joint(result, "LeftFoot")[36:73] - loops.travel(CYCLE), feet, atol=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_clips_that_share_a_stance_meet_at_rest(seed):
    stance = part(WALK, slice(7 * seed, 7 * seed + 1))
    bent = from_rotation_vectors(np.random.default_rng(seed).normal(0, 0.08, (77, 3)))
    stance = replace(stance, rotations=stance.rotations @ bent)

    clips = [edit(each, stance=stance) for each in (WALK, part(WALK, slice(20, 75)), turned(sway(frames=50), 0.3))]

    ends = np.concatenate([each.positions[[0, -1]] - each.root_positions[[0, -1], None] for each in clips])
    assert_allclose(ends, np.broadcast_to(stance.positions - stance.root_positions, ends.shape), atol=1e-5)
    for clip in clips:
        assert speeds(clip)[[0, -1]].max() < 0.3 * speeds(clip).max()
    assert slide(clips[0]) < 0.03
    assert_allclose(clips[0].positions[31:-31], WALK.positions[31:-31], atol=1e-9)


@pytest.mark.parametrize("velocity", [(0, 0, 0.6), (0, 0, 0.85), (0.2, 0, 0.7)])
def test_a_gait_changes_its_pace_on_planted_feet(velocity):
    paced = gaits.on_foot(loops.closed(gaits.paced(CYCLE, np.array(velocity))), 0)

    assert_allclose(gaits.velocity_of(paced), velocity, atol=1e-6)
    assert slide(paced) < 0.01 and loops.ends_meet(paced)
    assert paced.contacts[0, :2].any() and not paced.contacts[-2, :2].any()


@pytest.mark.parametrize(
    ("direction", "degrees", "mirror"), [("left", 90, False), ("back", 180, False), (30, -30, True)]
)
def test_a_loop_goes_the_way_asked_and_faces_ahead(direction, degrees, mirror):
    loop = kinemime.generate(
        "a person walks", frames=34, loop=True, speed=0.7, direction=direction, mirror=mirror, **QUICK
    )

    assert_allclose(gaits.velocity_of(loop), about(UP, math.radians(degrees)) @ [0, 0, 0.7], atol=0.01)
    assert abs(wrapped(headings(loop)).mean()) < math.radians(5) and gaits.glide(loop) < 0.07
    assert loop.contacts[0, :2].any() and not loop.contacts[-2, :2].any()


def test_a_take_is_made_from_a_stance_and_can_be_made_again():
    clip = kinemime.generate("a person waves", frames=45, stance=WALK, stance_frame=3, left_hand="fist", **QUICK)

    assert_allclose(joint(clip, "RightHand")[[0, -1]], joint(WALK, "RightHand")[[3, 3]], atol=1e-3)
    again = finish(Generation(request_of(clip.origin)).run())
    assert_allclose(again.positions, clip.positions, atol=1e-3)


def test_a_retake_of_an_arm_leaves_all_else_bit_for_bit():
    clip = kinemime.generate(
        "a person waves with the right hand", redo=WALK, range=(15, 75), parts="right_arm", **QUICK
    )

    frames, joints = np.nonzero(np.abs(clip.rotations - WALK.rotations).max((2, 3)))
    assert (frames.min(), frames.max()) == (15, 75)
    assert all(WALK.skeleton.names[each].startswith(("RightS", "RightA", "RightForeA", "RightHand")) for each in joints)
    assert_array_equal(clip.root_positions, WALK.root_positions)
    assert (joint(clip, "RightHand") - joint(WALK, "RightHand"))[:, 1].max() > 0.3
    assert np.linalg.norm(np.diff(joint(clip, "RightHand"), axis=0), axis=-1)[[14, 75]].max() < 0.06


@pytest.mark.parametrize(("head_follows", "degrees"), [(True, 45), (False, 0)])
def test_a_take_ends_turned_only_if_the_head_looks_that_way_too(head_follows, degrees):
    stance = part(WALK, slice(1))
    clip = part(WALK, np.zeros(60, int))
    turns = about(UP, np.linspace(0, np.radians(50), 60))
    clip.rotations[:, 0] = turns @ clip.rotations[:, 0]
    if not head_follows:
        clip.rotations[:, clip.skeleton.names.index("Head")] = turns.swapaxes(1, 2)

    first, last = headings(kinemime.edit(clip, stance=stance))[[0, -1]]

    assert np.degrees(last - first) == pytest.approx(degrees, abs=0.1)


def test_a_lunge_comes_back_to_its_spot():
    stance, shares = part(WALK, slice(1)), np.linspace(0, 1, 60)
    clip = shifted(part(WALK, np.zeros(60, int)), np.outer(shares, [0, 0, 0.4]))
    leg = clip.skeleton.names.index("RightLeg")
    clip.rotations[:, leg] = about(np.eye(3)[0], 0.5 * shares) @ clip.rotations[:, leg]

    settled = edit(clip, stance=stance)

    assert_allclose(settled.positions[-1], settled.positions[0], atol=1e-4)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("convert CLIP --range 50 200", "--range 50 200 does not fit the take, whose frames are 0 to 89"),
        ("convert CLIP --range 50 20", "--range 50 20 does not fit"),
        ("convert CLIP --speed 0", "--speed must be more than 0, not 0"),
        ("convert CLIP --speed -1", "--speed must be more than 0"),
        ("convert CLIP --speed nan", "--speed must be more than 0"),
        ("convert CLIP --speed 1e-9", "would make over 100,000 frames"),
        ("convert CLIP --speed 2 --hands fist --hands-range 0 80", "--hands-range 0 80 does not fit"),
        ("convert CLIP --hands fsit", '"fsit" is no hand shape'),
        ("convert ROBOT --hands fist", "no fingers on its left hand"),
        ("convert CLIP --hands ROBOT", "no fingers"),
        ("convert CLIP --stance SNAKE", "--stance: .* not a humanoid"),
        ("convert CLIP --stance CLIP --stance-frame 90", "frames 0 to 89, not 90"),
        ("convert CLIP --layer CLIP --parts tail", '"tail" is no part of the body'),
        ("convert CLIP --parts head", "needs both a clip and the parts"),
        ("convert CLIP --pin-left 1 2", "a place is three numbers"),
        ("convert CLIP --pin-left cup", 'no object "cup"'),
        ("convert CLIP --pin-left other --pin-right other", "neither leads"),
        ("convert CLIP --in-place --travel", "undo each other"),
        ("generate walks --loop --speed 0", "--speed must be more than 0"),
        ("generate walks --loop --speed 50", "beyond a body of this size"),
        ("generate walks --speed 1", "--speed is for loops"),
        ("generate walks --loop --direction up", '--direction cannot be "up"'),
        ("generate walks --loop --speed 1 --stance CLIP", "one steady gait"),
        ("generate waves --parts head", "Add --redo CLIP"),
        ("generate waves --redo ROBOT --parts head", "no bones for head"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tmp_path, capsys, flags, message):
    snake = replace(stranger(), parents=tuple(range(-1, len(stranger()) - 1)))
    for name, clip in (("CLIP", WALK), ("ROBOT", sway("g1")), ("SNAKE", sway(snake))):
        formats.write(clip, tmp_path / f"{name}.npz")
    words = [str(tmp_path / f"{word}.npz") if word.isupper() else word for word in flags.split()]

    assert main([*words, "-o", str(tmp_path / "out.npz")]) == 2

    assert re.search(message, capsys.readouterr().err)
    assert not (tmp_path / "out.npz").exists()


@pytest.mark.parametrize(
    "flags",
    [
        "generate waves --redo CLIP --parts right_arm",
        "generate waves --after CLIP",
        "generate waves --stance CLIP",
        "convert OTHER --hands CLIP",
        "convert CLIP --mirror",
    ],
)
def test_no_command_writes_over_a_clip_that_it_starts_from(tmp_path, capsys, flags):
    for name in ("CLIP", "OTHER"):
        formats.write(WALK, tmp_path / f"{name}.npz")
    words = [str(tmp_path / f"{word}.npz") if word.isupper() else word for word in flags.split()]
    before = (tmp_path / "CLIP.npz").read_bytes()

    assert main([*words, "-o", str(tmp_path / "CLIP.npz")]) == 2

    assert "the clip's own file" in capsys.readouterr().err and (tmp_path / "CLIP.npz").read_bytes() == before


def test_a_script_may_give_a_clips_file_and_say_what_carries_the_travel(tmp_path):
    formats.write(WALK, path := tmp_path / "walk.npz")

    spot = kinemime.edit(path, travel="in_place")

    assert isinstance(spot, kinemime.Clip) and np.ptp(spot.root_positions[:, 2]) < 0.1
    assert_allclose(kinemime.edit(spot, travel="hips").root_positions, WALK.root_positions, atol=1e-5)
    with pytest.raises(kinemime.KinemimeError, match="its first and its last frame"):
        kinemime.edit(path, range=range(3, 9))
    with pytest.raises(kinemime.KinemimeError, match="the clip's own file"):
        kinemime.save(path, path, in_place=True)
