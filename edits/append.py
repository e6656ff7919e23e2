"""Plays other clips after a take, each from where the last one ends, and in step with it."""

from dataclasses import replace

import numpy as np

from ..errors import refusal
from ..motion import travel
from ..motion.clip import Clip, left_to_rig, noted, with_fingers
from ..motion.retime import resample
from ..motion.splicing import joined, part, shifted
from ..retarget import source, transfer
from ..retarget.source import SourceMotion
from . import footwork, seams
from .blending import Span
from .clip_pose import ClipPose
from .editable import EditableClip
from .retime import MOST_FRAMES
from .settings import Edits
from .travel import stepped

MOST_CLIPS = 100
_FASTEST_RATE = 240  # Frames a second. The take's own is not known to `check`.


def label(edits: Edits) -> str | None:
    return "joined" if edits.append else None


def check(edits: Edits, frames: Span) -> Span:
    """The true length is known only once the strides are matched, so this gives the most that it can be."""
    if len(edits.append) > MOST_CLIPS or sum(clip.frames for clip in edits.append) > MOST_FRAMES:
        raise refusal("{--append} takes up to {} clips and {:,} frames. Append fewer.", MOST_CLIPS, MOST_FRAMES)
    for clip in edits.append:
        source.check(clip)
    return frames[0], frames[1] + round(sum(clip.seconds for clip in edits.append) * _FASTEST_RATE)


def apply(take: EditableClip, edits: Edits) -> None:
    """A take that steps on the spot is joined with the travel of its steps, and stays on the spot."""
    way = None if edits.travel else stepped(take.clip)
    clip = take.clip if way is None else travelling(take.clip)
    for other in edits.append:
        clip = appended(clip, other)
    take.clip = clip if way is None else travel.in_place(clip)


def appended(clip: Clip, other: Clip) -> Clip:
    """On the first clip's skeleton and at its frame rate."""
    other = resample(travelling(other), clip.fps)
    if any(role.count(".") == 2 for role in SourceMotion(other).figure.bones):
        clip = with_fingers(clip)
    first, second = (replace(each, contacts=SourceMotion(each).contacts) for each in (clip, _like(other, clip)))
    before = ClipPose(first)
    kept, skipped = seams.cut(before.pose, before.playing(second), before.figure, clip.fps)
    whole = ClipPose(both := joined([part(first, slice(kept)), part(second, slice(skipped, None))]))
    feet = seams.mend(whole.pose, whole.figure, clip.fps, kept, both.contacts)
    contacts = footwork.without_steps(both.contacts, feet)
    face = {name: seams.eased(curve, kept, clip.fps).clip(0, 1) for name, curve in both.face.items()}
    licences = dict.fromkeys(filter(None, (clip.origin.licence, other.origin.licence)))
    origin = replace(clip.origin, licence=", ".join(licences))
    found = replace(whole.clip(), contacts=contacts, face=face, origin=origin)
    return noted(found, loop=None, stance=None, on_rig=left_to_rig(clip, np.arange(kept), is_cut=True))


def travelling(clip: Clip) -> Clip:
    if travel.removed(clip) is not None:
        return travel.restored(clip)
    way = stepped(clip)
    return clip if way is None else shifted(replace(clip, contacts=np.zeros_like(clip.contacts)), way)


def _like(other: Clip, clip: Clip) -> Clip:
    """On the clip's skeleton. Joints that it has no motion for stay as the clip leaves them."""
    own, theirs = clip.skeleton, other.skeleton
    if theirs.names == own.names and np.allclose(theirs.offsets, own.offsets, atol=1e-5):
        return replace(other, skeleton=own)
    moved, moving = transfer.moved_back(other, clip)
    return replace(moved, rotations=np.where(moving[:, None, None], moved.rotations, clip.rotations[-1]))
