"""Finds the fingers of a hand."""

import numpy as np

from ...motion.rotations import unit
from ..rig import Rig
from .names import FINGERS, hints

_KNUCKLE = 0.38  # Of the way from the wrist to a finger's last joint. A bone that starts sooner lies in the palm.
_BESIDE_THE_THUMB = {1: ("middle",), 2: ("index", "little"), 3: ("index", "middle", "little"), 4: FINGERS[1:]}


def find_fingers(rig: Rig, hand: int) -> dict[str, int]:
    """Return up to three bones a finger, as "index.1" for the one at the knuckle and so on."""
    lines = _lines(rig, hand)
    fingers = _by_name(rig, lines)
    if len(fingers) < 2 and len(rig.children[hand]) < 2 and rig.parents[hand] >= 0:  # They may hang from the forearm.
        fingers = max(fingers, _by_name(rig, _lines(rig, rig.parents[hand])), key=len)
    if len(fingers) < 2:
        fingers = _by_shape(rig, hand, [line for line in lines if len(line) > 1]) or _mitten(rig, fingers, lines)
    roles: dict[str, int] = {}
    for finger, line in fingers.items():
        reach = np.linalg.norm(rig.heads[line] - rig.heads[hand], axis=-1)
        if finger != "thumb":
            line = line[int(np.argmax(reach >= _KNUCKLE * reach[-1])) :]
        line = [bone for bone in line if "end" not in hints(rig.names[bone])]
        roles |= {f"{finger}.{place}": bone for place, bone in enumerate(line[:3], 1)}
    return roles


def _lines(rig: Rig, hand: int) -> list[list[int]]:
    """Split what hangs from the hand into runs of bones, the longest first. Palm bones that fork belong to none."""
    real = [bone for bone in rig.below(hand) if "other" not in hints(rig.names[bone])]
    real = [bone for bone in real if bone not in rig.controls or hand in rig.controls]
    kept = set(real)
    paths = [rig.path(hand, bone) for bone in real if kept.isdisjoint(rig.children[bone])]
    taken: set[int] = set()
    lines = []
    for path in sorted(paths, key=len, reverse=True):
        lines.append([bone for bone in path if bone not in taken])
        taken.update(path)
    forks = {rig.parents[line[0]] for line in lines if len(line) > 2}
    return [line[max((place + 1 for place, bone in enumerate(line) if bone in forks), default=0) :] for line in lines]


def _by_name(rig: Rig, lines: list[list[int]]) -> dict[str, list[int]]:
    fingers: dict[str, list[int]] = {}
    for line in lines:
        named = [bone for bone in line if hints(rig.names[bone]) & set(FINGERS)]
        if named:
            fingers.setdefault(next(name for name in FINGERS if name in hints(rig.names[named[0]])), line)
    if "index" in fingers:  # The fingers beside it may share bones that are only called that.
        others = [line for line in _nameless(rig, lines) if len(line) > 1]
        others.sort(key=lambda line: float(np.linalg.norm(rig.heads[line[0]] - rig.heads[fingers["index"][0]])))
        fingers |= dict(zip((name for name in FINGERS[2:] if name not in fingers), others, strict=False))
    return fingers


def _nameless(rig: Rig, lines: list[list[int]]) -> list[list[int]]:
    """The chains whose names say "finger", but not which one."""
    return [
        line
        for line in lines
        if any("finger" in rig.names[bone].lower() for bone in line)
        and all(hints(rig.names[bone]).isdisjoint(FINGERS) for bone in line)
    ]


def _mitten(rig: Rig, named: dict[str, list[int]], lines: list[list[int]]) -> dict[str, list[int]]:
    """One chain for all four fingers. It needs joints to close with: the stubs in capture files do not count."""
    found = dict(zip(["middle"], _nameless(rig, lines), strict=False)) | named
    is_jointed = (np.count_nonzero(np.diff(rig.heads[line], axis=0).any(1)) > 1 for line in found.values())
    return found if any(is_jointed) else {}


def _by_shape(rig: Rig, hand: int, lines: list[list[int]]) -> dict[str, list[int]]:
    """The thumb ends nearest the wrist, and the others follow in order of their distance from it."""
    if len(lines) < 2:
        return {}
    lines = [line for line in lines[:5] if len(line) >= len(lines[0]) - 2]
    along = unit(np.mean([rig.heads[line[-1]] for line in lines], axis=0) - rig.heads[hand])
    thumb = min(lines, key=lambda line: float((rig.heads[line[-2:]].mean(0) - rig.heads[hand]) @ along))
    others = [line for line in lines if line is not thumb]
    if not others:
        return {}
    middles = np.array([rig.heads[line].mean(0) for line in others])
    across = np.linalg.svd((middles - middles.mean(0)) @ (np.eye(3) - np.outer(along, along)))[2][0]
    order = np.argsort(middles @ across * np.sign((middles.mean(0) - rig.heads[thumb].mean(0)) @ across))
    return {"thumb": thumb} | dict(zip(_BESIDE_THE_THUMB[len(others)], (others[line] for line in order), strict=True))
