"""Warnings about a take that does not meet its directions well."""

import math

import numpy as np
from bpy.types import Object

from ...motion.constraints import listed
from ...retarget.fitting import RigGoals
from ...retarget.report import RetargetReport
from ..rigs import armatures
from ..rigs.spaces import CharacterSpace
from . import objects

_NEAR_ENOUGH = 0.05  # m, from a target.
_GLIDING = 10.0  # cm/s of planted feet.


def targets(armature: Object, goals: RigGoals) -> list[str]:
    """Look at the rig itself, since its limbs may be too short or its constraints in the way."""
    if not goals.targets:
        return []
    figure, warnings = CharacterSpace.of(armature).figure, []
    frames = sorted({frame for frame, _, _ in goals.targets})
    frames = frames[:: math.ceil(len(frames) / 24)]
    heads = armatures.sample(armature, figure.rig, frames, with_object=True)[1] @ figure.to_world
    for role in filter(figure.has, objects.LIMBS):
        gaps = {
            frame: np.linalg.norm(heads[frames.index(frame), figure.bones[role]] - place)
            for frame, part, place in goals.targets
            if part == role and frame in frames
        }
        if far := [frame for frame, gap in gaps.items() if gap > _NEAR_ENOUGH]:
            warnings.append(
                f"The {objects.LABELS[role].lower()} stays {100 * max(gaps.values()):.0f} cm from its target at "
                f"{listed(np.array(far))}. Move the target within reach, or give the character time to get there."
            )
    return warnings


def sliding(report: RetargetReport) -> list[str]:
    if (report.foot_slide_cm_s or 0) < _GLIDING:
        return []
    return [
        f"The feet slide {report.foot_slide_cm_s:.0f} cm/s to get there. Say in the prompt how the character moves, "
        "allow more time, or try another seed."
    ]
