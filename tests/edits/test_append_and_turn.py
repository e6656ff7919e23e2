"""Joining clips, and turning them by an exact angle."""

from dataclasses import replace

import kinemime
import numpy as np
import pytest
from kinemime import KinemimeError, edit
from kinemime.cli import main
from kinemime.jobs.generate.turning import degrees_in
from kinemime.motion import loops, travel
from kinemime.motion.constraints import RootPath
from kinemime.motion.splicing import headings, part, shifted, wrapped
from kinemime.retarget.source import SourceMotion
from numpy.testing import assert_allclose, assert_array_equal
from support.walker import walk

WALK = walk()
STAND = replace(part(WALK, np.full(90, 9)), contacts=np.ones((90, 4), bool))


def elsewhere(clip, angle=2.0):
    return shifted(loops.steered(clip, np.full(clip.frames, angle)), [3, 0, -2])


def slide(clip):
    """The most that a foot moves, in m/s, while it is on the floor."""
    feet = SourceMotion(clip).feet.reshape(-1, 2, 2, 3)
    down = feet[:, :, 1, 1] < SourceMotion(WALK).feet[:, 1, 1].min() + 0.001
    speeds = np.linalg.norm(np.diff(feet[..., ::2], axis=0), axis=-1).min(-1) * clip.fps
    return speeds[down[1:] & down[:-1]].mean()


def hardest(clip):
    return np.linalg.norm(np.diff(clip.positions, 2, axis=0), axis=-1).max()


def turned_by(clip, first=0):
    return np.degrees(np.unwrap(headings(clip))[[first, -1]]) @ [-1, 1]


@pytest.mark.parametrize("phase", [0, 7, 15, 22])
def test_a_walk_goes_on_in_step_wherever_the_next_one_begins(phase):
    joined = edit(WALK, append=elsewhere(WALK[phase:]))

    assert joined.frames > 2 * WALK.frames - phase - 38
    assert_allclose(joined.positions, walk(frames=joined.frames).positions, atol=0.02)


@pytest.mark.parametrize("clips", [(WALK, STAND), (STAND, WALK[4:]), (WALK, walk("smplx", stride_frames=22), STAND)])
def test_unlike_takes_join_without_a_slide_or_a_jolt(clips):
    joined = edit(clips[0], append=[elsewhere(each) for each in clips[1:]])

    assert slide(joined) < 0.02 and hardest(joined) < 1.5 * max(map(hardest, clips))
    assert abs(turned_by(joined)) < 2
    assert_allclose(joined.positions[:40], clips[0].positions[:40], atol=1e-4)


def test_a_take_goes_on_at_the_height_that_the_last_one_climbed_to():
    stairs = walk(rise=0.3)
    assert SourceMotion(edit(stairs, append=STAND)).feet[-1, :, 1].min() > 0.6


def test_the_first_take_says_whether_the_result_is_in_place():
    still = edit(WALK, in_place=True)
    assert np.ptp(edit(still, append=WALK).root_positions[:, 2]) < 0.1
    assert_allclose(edit(WALK, append=still).positions, edit(WALK, append=WALK).positions, atol=0.02)
    assert slide(travel.restored(edit(still, append=WALK))) < 0.02


def test_one_expression_gives_way_to_the_next():
    joined = edit(STAND, append=replace(STAND, face={"jawOpen": np.ones(90)})).face["jawOpen"]
    assert (joined[0], joined[-1]) == (0, 1) and np.diff(joined).max() < 0.25


def test_a_single_pose_can_be_on_either_side():
    for clips in ((STAND[:1], WALK), (WALK, STAND[:1]), (STAND[:1], STAND[:1])):
        assert np.isfinite(edit(clips[0], append=clips[1]).positions).all()


@pytest.mark.parametrize("degrees", [135, -90, 20, 360])
@pytest.mark.parametrize("clip", [WALK, STAND], ids=["walk", "stand"])
def test_a_turn_is_exact_and_the_feet_step_round(clip, degrees):
    turned = edit(clip, turn=degrees)
    feet = SourceMotion(turned).feet[-1]

    assert abs(turned_by(turned) - degrees) < 0.1 and slide(turned) < 0.02
    for x, _, z in feet[1::2] - feet[::2]:
        assert abs(wrapped(np.arctan2(x, z) - np.radians(degrees))) < 0.2


def test_a_turn_that_is_there_is_made_exact_and_earlier_frames_stay():
    turned = edit(edit(WALK, turn=70, turn_range=(30, 80)), turn=90, turn_range=(30, 89))
    assert abs(turned_by(turned) - 90) < 2
    assert_array_equal(turned.rotations[:31], WALK.rotations[:31])


@pytest.mark.parametrize(
    ("options", "words"),
    [({"turn_range": (0, 9)}, "alone"), ({"turn": np.nan}, "from -1080"), ({"turn": 9, "loop": True}, "A loop ends")],
)
def test_a_turn_that_cannot_be_is_refused(options, words):
    with pytest.raises(KinemimeError, match=words):
        edit(WALK, **options)


@pytest.mark.parametrize(
    ("prompt", "degrees"),
    [
        ("a person turns 135 degrees to the left", [135]),
        ("waves the left hand and makes a 22.5° turn to the right", [-22.5]),
        ("turns right 90 deg, then spins 360 degrees counter-clockwise", [-90, 360]),
        ("pivots on the right foot 45 degrees left", [45]),
        ("turns the head 45 degrees to the left", []),
        ("turns a key 90 degrees", []),
        ("bends 90 degrees and turns left", []),
    ],
)
def test_turns_are_read_from_a_prompt(prompt, degrees):
    assert degrees_in(prompt) == degrees


def test_a_generated_turn_is_exact(one_thread):
    quick = {"frames": 50, "steps": 3}
    clip = kinemime.generate("a person turns 135 degrees to the right", **quick)
    longer = kinemime.generate("a person walks", after=clip, turn=60, **quick)
    mark = RootPath(np.array([49]), np.array([[0.5, 0.5]]))
    directed = kinemime.generate("a person walks", turn=90, constraints=[mark], **quick)

    assert abs(wrapped(np.radians(turned_by(clip) + 135))) < 0.01
    assert_array_equal(longer.rotations[:50], clip.rotations)
    assert abs(wrapped(np.radians(turned_by(longer, 49) - 60))) < 0.15  # The hips sway where it begins.
    assert abs(wrapped(np.radians(turned_by(directed) - 90))) < 0.035
    assert_allclose(directed.root_positions[-1, ::2], [0.5, 0.5], atol=0.1)


def test_the_command_line_and_a_batch_append_alike(tmp_path):
    kinemime.save(WALK, source := tmp_path / "walk.npz")
    (tmp_path / "jobs.toml").write_text(
        '[[job]]\nclip = "walk.npz"\nturn = 90\noutput = "bend.npz"\n'
        '[[job]]\nclip = "walk.npz"\nappend = ["bend.npz", "walk.npz"]\noutput = "all.npz"\n'
    )

    assert not main(["batch", str(tmp_path / "jobs.toml"), "--workers", "1"])
    assert not main(
        list(map(str, ["convert", source, "--append", tmp_path / "bend.npz", source, "-o", tmp_path / "x.npz"]))
    )

    baked = kinemime.load(tmp_path / "all.npz")
    assert abs(turned_by(baked) - 90) < 2
    assert_allclose(kinemime.load(tmp_path / "x.npz").positions, baked.positions, atol=1e-4)
