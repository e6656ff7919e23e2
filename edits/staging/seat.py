"""Fits a take's sit to a seat. It is led there while the floor is still flat, and settles once it is on the ground."""

from dataclasses import dataclass

import numpy as np

from ...errors import Problem
from ...motion.rotations import about
from ...retarget.rig import UP
from . import footfalls, seat_shape, sits
from .footfalls import LEVEL, StagedFoot
from .seat_shape import SeatShape
from .shot import StagedShot
from .sits import Sit
from .sitter import TIGHT, Sitter

_HIGHEST = 0.25  # Legs above the hip joints of a body that stands.
_MARGIN = 0.3  # s around a sit, over which its corrections die away.
_NO_SIT = 'The take does not sit down, so it does not use "{}". Set {--seat-range} to frames on which it stands still.'
_TOO_SMALL = '"{}" is too small for the character, which is {:.0f} cm inside it at {}. Make it wider or deeper.'
_TOO_HIGH = '"{}" is {:.2f} m high, so the character hops onto it at {}. Lower it, or give its floor as the {--ground}.'


@dataclass(frozen=True)
class Seating:
    shape: SeatShape
    sit: Sit


def approach(shot: StagedShot) -> list[Seating]:
    """Bring the feet to where they stand before each seat."""
    seatings = []
    for cue in shot.asked("seat"):
        feet, leg = footfalls.feet_of(shot), shot.figure.leg_length
        if len(feet) < 2 or not (sit := sits.found(shot, cue, feet)):
            shot.warn(Problem(_NO_SIT, cue.target, code="no sit"))
            continue
        pelvis, heading = sits.pelvis_of(shot)[sit.middle], float(np.median(sits.headings_of(shot)[sit.seated]))
        surface = shot.scenery.surface(cue.target, shot.start + sit.middle)
        shape = seat_shape.found(surface, pelvis, heading, shot.figure, bool(shot.asked("ground")))
        ahead = about(UP, heading)[:, 2]
        heels = min(float(np.median(((foot.points[sit.seated] - pelvis) @ ahead).min(1))) for foot in feet)
        height = float(shape.edge[1] - surface.corners[..., 1].min())
        room = max(seat_shape.heel_room(height, leg), _overhang(shot, feet, height)) - heels
        place = shape.edge + room * shape.axes[:, 2]
        if not sit.seated[shot.kept].any():  # A retake of a part of the sit leaves it where it is.
            sits.lead(shot, sit, feet, (place - pelvis) * LEVEL, shape.heading - heading, cue.target)
            sits.step_clear(shot, sit, shape)
        seatings.append(Seating(shape, sit))
    return seatings


def _overhang(shot: StagedShot, feet: list[StagedFoot], height: float) -> float:
    """How far the standing body sticks out behind its heels, below a seat of this height."""
    flesh = shot.scenery.flesh
    body = flesh.points[flesh.shares(["hips", "spine.1", "left.thigh", "right.thigh", "left.shin", "right.shin"]) > 0.5]
    heel = min(foot.sole.points[:, 2].min() for foot in feet)
    return float(heel - body[body[:, 1] < feet[0].floor + height, 2].min(initial=heel))


def settle(shot: StagedShot, seatings: list[Seating]) -> None:
    pose, margin = shot.pose, round(_MARGIN * shot.fps)
    for each in seatings:
        first, last = np.flatnonzero(each.sit.shares)[[0, -1]]
        rows = np.arange(max(first - margin, 0), min(last + margin + 1, pose.frames))
        sitter, frames = Sitter(shot, each.shape, each.sit, rows), shot.listed(each.sit.seated)
        if sitter.height > shot.figure.pelvis[1] - sitter.floor + _HIGHEST * shot.figure.leg_length:
            shot.warn(Problem(_TOO_HIGH, each.shape.surface.name, sitter.height, frames, code="out of reach"))
        settled = sitter.settled()
        if (depth := sitter.squeeze(settled)) > TIGHT * each.shape.leg:
            shot.warn(Problem(_TOO_SMALL, each.shape.surface.name, 100 * depth, frames, code="too small"))
        pose.turns |= {bone: np.array(pose.turn(bone)) for bone in settled.turns}
        pose.heads |= {bone: np.array(pose.head(bone)) for bone in settled.heads}
        for own, new in ((pose.turns, settled.turns), (pose.heads, settled.heads)):
            for bone, values in new.items():
                own[bone][rows] = values
