"""Edits that wait in a clip for its rig stay on the same motion when the clip is edited again."""

import bpy
import kinemime
import numpy as np
import pytest
from kinemime.edits.pipeline import edited
from kinemime.edits.settings import Edits, pose_at
from kinemime.motion.retime import resample
from support.rig_builders import humanoid, walk

WALK = walk(60)
WAITING = edited(
    WALK,
    Edits(hands={"left": "fist"}, hands_range=(30, 40), pins={"right": (0.2, 1, 0)}, pin_range=(4, 8), for_rig=True),
)


@pytest.mark.parametrize(
    ("change", "hands", "pins"),
    [
        (lambda clip: clip[6:36], (24, 29), (0, 2)),
        (lambda clip: kinemime.edit(clip, range=(20, 50)), (10, 20), None),
        (lambda clip: edited(clip, Edits(range=(20, 50), for_rig=True)), (10, 20), None),
        (lambda clip: clip[:20], None, (4, 8)),
        (lambda clip: clip[::2], (15, 20), (2, 4)),
        (lambda clip: clip[::-1], (19, 29), (51, 55)),
        (lambda clip: kinemime.edit(clip, speed=0.5), (60, 80), (8, 16)),
        (lambda clip: resample(clip, 60), (60, 80), (8, 16)),
    ],
)
def test_ranges_follow_their_frames_and_go_when_those_are_cut(change, hands, pins):
    edits = Edits.left_in(change(WAITING))

    assert (edits.hands_range, edits.pin_range) == (hands, pins)
    assert (bool(edits.hands), bool(edits.pins)) == (bool(hands), bool(pins))


def test_a_loop_keeps_a_range_on_the_same_part_of_the_stride():
    kept = 0
    for first in range(2, 56, 9):
        clip = edited(WALK, Edits(hands={"left": "fist"}, hands_range=(first, first + 3), for_rig=True))
        loop = edited(clip, Edits(loop=True))
        if span := Edits.left_in(loop).hands_range:
            kept += 1
            assert 0 <= span[1] - span[0] <= 3 and span[1] < loop.frames
            ours, theirs = (
                each.rotations[frames, each.skeleton.names.index("LeftLeg")]
                for each, frames in ((loop, span[0]), (WALK, slice(None)))
            )
            assert np.abs(theirs[first : first + 4] - ours).max((1, 2)).min() < 0.06
    assert 0 < kept < 6  # The others lie outside the stretch that repeats.


def test_a_loop_does_not_begin_inside_a_range():
    cycle, warnings = edited(WALK, Edits(loop=True)), []
    cycle = edited(cycle, Edits(mirror=True))  # The left foot now lands half way through.
    span = (3, cycle.frames - 4)
    clip = edited(cycle, Edits(hands={"left": "fist"}, hands_range=span, for_rig=True))

    assert Edits.left_in(edited(clip, Edits(loop=True), warnings.append)).hands_range == span
    assert len(warnings) == 1 and "left foot" in warnings[0]


def test_a_mirror_moves_them_to_the_other_hand():
    edits = Edits.left_in(kinemime.edit(WAITING, mirror=True))

    assert (edits.hands, edits.pins) == ({"right": "fist"}, {"left": (-0.2, 1, 0)})


def test_a_clip_that_loses_an_end_is_not_put_back_into_its_stance():
    clip = edited(WALK, Edits(stance=pose_at(WALK, 0, "stance"), for_rig=True))

    assert Edits.left_in(clip[:]).stance and not Edits.left_in(clip[10:]).stance


def test_the_rig_holds_the_hand_still_on_the_frames_that_were_asked_for():
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.render.fps, body = 30, humanoid()
    clip = edited(WALK, Edits(pins={"left": "still"}, pin_range=(30, 33), for_rig=True))
    kinemime.animate(armature := body.armature(), clip[20:50])

    places = []
    for frame in range(11, 15):
        bpy.context.scene.frame_set(frame)
        places.append((armature.matrix_world @ armature.pose.bones[body.names["left.hand"]].head)[:])
    assert np.ptp(places, axis=0).max() < 0.005
