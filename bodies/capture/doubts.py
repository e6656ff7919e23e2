"""The frames of a video in which a person's motion was guessed, and why. They are kept in the clip's origin."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from ...motion.clip import Origin
from ...motion.rotations import Array
from ...motion.warp import runs

_FILLED, _HELD, _CHECK = "The motion there is filled in.", "The nearest pose is held there.", "Check the pose there."
# Each reason's label on the timeline, and its sentence. Of two reasons for one frame, the earlier is given.
REASONS = {
    "not_yet": ("Not yet seen", "{who} is not yet seen in {frames}. " + _HELD),
    "left": ("Out of view", "{who} has left the picture in {frames}. " + _HELD),
    "gone": ("Lost", "{who} is not seen again in {frames}. " + _HELD),
    "broken": ("Broken frame", "The picture could not be read in {frames}. " + _FILLED),
    "outside": ("Out of view", "{who} is out of the picture in {frames}. " + _FILLED),
    "hidden": ("Hidden", "{who} is hidden by somebody else in {frames}. " + _FILLED),
    "lost": ("Lost", "{who} was lost in {frames}. " + _FILLED),
    "crossed": ("Limb hidden", "{who} has a limb behind or on somebody else in {frames}. " + _CHECK),
    "unclear": ("Unclear", "{who} is hard to make out in {frames}. " + _CHECK),
}
_SEEN = ("crossed", "unclear")  # The person was found in these frames.
_JOINED, _SHORTEST = 0.2, 0.1  # Seconds: a gap within one range, and the shortest doubt about somebody who was seen.
_MOST_NAMED = 8  # Ranges in one sentence.


class Doubt(NamedTuple):
    first: int  # Frames of the video, counted from 0.
    last: int
    reason: str


def from_flags(flags: Mapping[str, Array], first: int, fps: float) -> list[Doubt]:
    """`flags` [frames] are by reason, and begin at the video's frame `first`."""
    found, named = [], np.zeros(len(next(iter(flags.values()))), bool)
    for reason in (each for each in REASONS if each in flags):
        flagged = flags[reason].copy()
        for gap in runs(~flagged):
            flagged[gap] = gap.start > 0 and gap.stop < len(flagged) and gap.stop - gap.start < _JOINED * fps
        for run in runs(flagged & ~named):
            if reason not in _SEEN or run.stop - run.start >= _SHORTEST * fps:
                found.append(Doubt(first + run.start, first + run.stop - 1, reason))
                named[run] = True
    return sorted(found, key=lambda doubt: doubt.first)


def entries(doubts: Iterable[Doubt]) -> list[dict[str, object]]:
    return [{"frames": [each.first, each.last], "reason": each.reason} for each in doubts]


def of(origin: Origin) -> list[Doubt]:
    stored = origin.settings.get("doubts", ())
    return [Doubt(each["frames"][0], each["frames"][1], each["reason"]) for each in stored if each["reason"] in REASONS]


def told(origin: Origin, who: str, number: Callable[[int], int] = int) -> list[str]:
    """A sentence for each reason. `number` gives a frame of the video the number that the user knows."""
    doubts, said = of(origin), []
    for reason, (_, sentence) in REASONS.items():
        if ranges := [(number(each.first), number(each.last)) for each in doubts if each.reason == reason]:
            said.append(sentence.format(who=who, frames=listed(ranges)))
    return said


def summary(origin: Origin, number: Callable[[int], int]) -> str:
    """The same in a few words, such as "lost in frames 3 to 9; unclear in frame 20"."""
    ranges = defaultdict(list)
    for doubt in of(origin):
        ranges[REASONS[doubt.reason][0].lower()].append((number(doubt.first), number(doubt.last)))
    return "; ".join(f"{label} in {listed(each)}" for label, each in ranges.items())


def listed(ranges: list[tuple[int, int]]) -> str:
    names = [f"{first} to {last}" if first < last else str(first) for first, last in ranges[:_MOST_NAMED]]
    names += [f"{more} more ranges"] if (more := len(ranges) - _MOST_NAMED) > 0 else []
    text = f"{', '.join(names[:-1])} and {names[-1]}" if names[1:] else names[0]
    return f"frame {text}" if text.isdigit() else f"frames {text}"
