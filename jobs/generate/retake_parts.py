"""A retake of some parts of the body, such as a wave with the right arm over a walk."""

from collections.abc import Sequence

import numpy as np

from ...edits import blending, layer, parts
from ...motion.clip import Clip
from ...motion.rotations import blend
from ...motion.splicing import joined, part
from ...retarget.source import SourceMotion
from .request import Request


def stretch(request: Request, clip: Clip, first: int, last: int) -> tuple[Clip, int, int]:
    """The clip and range to retake. An upper-body retake gets no context, or it would copy the motion around it."""
    above = request.parts and parts.expanded(request.parts).isdisjoint(parts.PARTS["lower_body"])
    has_text = request.embedding is not None or any(prompt.strip() for prompt in request.prompts)
    if above and has_text and not request.constraints and last - first > layer.EASE * clip.fps:
        return part(clip, slice(first, last + 1)), 0, last - first
    return clip, first, last


def joints(clip: Clip, chosen: Sequence[str]) -> list[int]:
    return sorted(parts.bones_of(chosen, SourceMotion(clip).figure.bones, clip.skeleton.parents))


def merged(request: Request, made: Clip) -> Clip:
    """The clip to redo, with its chosen parts as they are in the `stretch` that was made. All else stays as it is."""
    assert request.redo and request.range
    clip, (first, last) = joined([request.redo]), request.range
    rows, chosen = np.arange(first, last + 1), joints(clip, request.parts)
    if made.frames == clip.frames:
        made, shares = part(made, rows), np.ones(len(rows))
    else:  # It was made without the frames around it, so it fades in and out.
        ease = min(round(layer.EASE * clip.fps), len(rows) // 3)
        full = ease * (first > 0), len(rows) - 1 - ease * (last < clip.frames - 1)
        shares = blending.weights(len(rows), full, ease)
    cells = np.ix_(rows, np.array(chosen))
    clip.rotations[cells] = blend(clip.rotations[cells], made.rotations[:, chosen], shares[:, None])
    single = parts.expanded(request.parts)
    if "hips" in single:
        clip.root_positions[rows] = made.root_positions
    for columns, leg in ((slice(2), "left_leg"), (slice(2, 4), "right_leg")):
        if leg in single:
            clip.contacts[rows, columns] = made.contacts[:, columns]
    return clip
