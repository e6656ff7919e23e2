"""What a script can do with a `Clip`."""

from dataclasses import replace

import numpy as np
import pytest
from kinemime import KinemimeError
from kinemime.motion import travel
from kinemime.motion.clip import Origin
from numpy.testing import assert_allclose
from support.sample_clips import sway


def test_a_slice_holds_those_frames_and_keeps_the_speed():
    clip, rng = sway("soma30", 30), np.random.default_rng(0)
    assert clip.seconds == 1

    for start, step in rng.integers((0, 1), (20, 4), (10, 2)):
        part = clip[start : start + 6 : step]
        assert_allclose(part.positions, clip.positions[start : start + 6 : step])
        assert part.seconds == pytest.approx(0.2)
        assert not np.shares_memory(part.rotations, clip.rotations)


def test_a_slice_of_a_clip_in_place_can_get_its_travel_back():
    clip = sway("soma30", 30)
    clip = replace(clip, root_positions=clip.root_positions + np.outer(np.arange(30), [0, 0, 0.05]))

    assert_allclose(travel.restored(travel.in_place(clip)[-12:]).positions, clip.positions[-12:], atol=1e-5)


def test_a_slice_with_no_frames_and_an_index_are_refused():
    clip = sway("soma30", 30)

    with pytest.raises(KinemimeError, match="frames 0 to 29"):
        clip[30:]
    with pytest.raises(TypeError, match="slice"):
        clip[3]


def test_a_clip_prints_as_one_short_line():
    clip = replace(sway("soma30", 30), origin=Origin(prompts=("a person waves",)))

    assert repr(clip) == "<Clip 'a person waves': 30 frames at 30 fps, 30 joints>"
    assert len(repr(replace(clip, origin=Origin(prompts=("and on " * 99,))))) < 90
