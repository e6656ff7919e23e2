"""Takes a clip's travel out and leaves its sway. The clip remembers the travel, so that it can be put back."""

from contextlib import suppress

import numpy as np

from . import loops
from .clip import Clip, noted
from .rotations import Array
from .splicing import LEVEL, shifted
from .warp import blurred

_KEY, _VERSION = "travel", 1
_SWAY = 0.4  # s. Quicker movement is sway, not travel.


def trend(path: Array, fps: float, is_cycle: bool) -> Array:
    """[frames, 3]: a path along the floor without its sway. A cycle's has the same speed at both ends."""
    path, width = path * LEVEL, _SWAY * fps
    reach = int(3 * width) + 1
    if not is_cycle:
        return blurred(np.pad(path, ((reach, reach), (0, 0)), "reflect", reflect_type="odd"), width)[reach:-reach]
    steps = blurred(np.pad(np.diff(path, axis=0), ((reach, reach), (0, 0)), "wrap"), width)[reach:-reach]
    return np.cumsum([np.zeros(3), *steps], axis=0)


def in_place(clip: Clip) -> Clip:
    """A clip that is in place already stays as it is."""
    if removed(clip) is not None:
        return clip
    offsets = trend(clip.root_positions, clip.fps, loops.ends_meet(clip))
    return remembering(shifted(clip, -offsets), offsets)


def restored(clip: Clip) -> Clip:
    """Undo `in_place`. Any other clip stays as it is."""
    offsets = removed(clip)
    return clip if offsets is None else noted(shifted(clip, offsets), **{_KEY: None})


def remembering(clip: Clip, offsets: Array) -> Clip:
    """Note that this travel [frames, 3] has been taken out of the clip."""
    return noted(clip, **{_KEY: entry(offsets)})


def removed(clip: Clip) -> Array | None:
    """[frames, 3]: what `in_place` took out."""
    offsets = from_entry(clip.origin.settings.get(_KEY))
    return offsets if offsets is not None and len(offsets) == clip.frames else None


def entry(offsets: Array) -> dict[str, object]:
    return {"version": _VERSION, "offsets": offsets[:, ::2].round(7).tolist()}


def from_entry(stored: object) -> Array | None:
    """None for a damaged record: users can edit it, and a clip plays without it."""
    with suppress(KeyError, TypeError, ValueError):
        if isinstance(stored, dict) and stored["version"] == _VERSION:
            offsets = np.array(stored["offsets"], float)
            if offsets.shape[1:] == (2,) and np.isfinite(offsets).all():
                return np.insert(offsets, 1, 0, axis=1)
    return None
