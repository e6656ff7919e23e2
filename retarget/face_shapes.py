"""Tells from their names which of a mesh's shapes play which of ARKit's weights."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from ..motion.face import ARKIT

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\x00-\x7f]+")
_SIDES = {"l": "left", "left": "left", "r": "right", "right": "right"}
_MIDDLE = [name for name in ARKIT if not name.endswith(("Left", "Right"))]
_PAIRED = [name[:-4] for name in ARKIT if name.endswith("Left") and name not in ("jawLeft", "mouthLeft")]
# What Character Creator calls the shapes whose words are not ARKit's.
_CREATOR = {
    "browDown": "Brow_Drop",
    "browOuterUp": "Brow_Raise_Outer",
    "cheekSquint": "Cheek_Raise",
    "mouthLowerDown": "Mouth_Down_Lower",
    "mouthUpperUp": "Mouth_Up_Upper",
    "browInnerUp": "Brow_Raise_Inner",
    "mouthRollLower": "Mouth_Roll_In_Lower",
    "mouthRollUpper": "Mouth_Roll_In_Upper",
}
_CREATOR_LOOKS = {
    "eyeLookOutLeft": "Eye_L_Look_L",
    "eyeLookInLeft": "Eye_L_Look_R",
    "eyeLookInRight": "Eye_R_Look_L",
    "eyeLookOutRight": "Eye_R_Look_R",
    **{f"eyeLook{way}{side}": f"Eye_{side}_Look_{way}" for way in ("Up", "Down") for side in ("Left", "Right")},
}


class _Shape(NamedTuple):
    spellings: str  # With spaces between. If a mesh has several, the first counts.
    weights: tuple[str, ...]  # It plays their mean.


def _both(stem: str) -> tuple[str, ...]:
    return f"{stem}Left", f"{stem}Right"


def _spelled(stem: str, side: str = "") -> str:
    return f"{stem}{side} {_CREATOR.get(stem, stem)}{side}"


# From the closest match to the loosest. A weight that one group plays is not played again by a later one.
_GROUPS = (
    [_Shape(name, (name,)) for name in ARKIT],
    [
        *(_Shape(_spelled(stem, side), (stem + side,)) for stem in _PAIRED for side in ("Left", "Right")),
        *(_Shape(_spelled(name), (name,)) for name in _MIDDLE),
        *(_Shape(spelling, (name,)) for name, spelling in _CREATOR_LOOKS.items()),
    ],
    [_Shape(_spelled(name, side), (name,)) for name in _MIDDLE for side in ("Left", "Right")],
    [
        _Shape(f"{name}_{lip}_{side}", (name,))
        for name in ("mouthFunnel", "mouthPucker")
        for lip in ("Up", "Down")
        for side in "LR"
    ],
    [_Shape(f"Fcl_EYE_Close_{side} blink{side}", (f"eyeBlink{side}",)) for side in ("Left", "Right")],
    [_Shape(_spelled(stem), _both(stem)) for stem in _PAIRED],
    [  # VRoid's, then VRM 1.0's and 0.x's, then other common ones.
        _Shape("Fcl_EYE_Close blink eyesClosed まばたき", _both("eyeBlink")),
        _Shape("Fcl_MTH_A aa A v_aa viseme_aa mouthOpen あ", ("jawOpen",)),
        _Shape("Fcl_MTH_I ih I v_ih viseme_I い", _both("mouthStretch")),
        _Shape("Fcl_MTH_U ou U v_ou viseme_U う", ("mouthPucker",)),
        _Shape("Fcl_MTH_E ee E v_e viseme_E え", _both("mouthLowerDown")),
        _Shape("Fcl_MTH_O oh O v_oh viseme_O お", ("mouthFunnel",)),
        _Shape("lookUp eyesLookUp", _both("eyeLookUp")),
        _Shape("lookDown eyesLookDown", _both("eyeLookDown")),
        _Shape("lookLeft eyesLookLeft", ("eyeLookOutLeft", "eyeLookInRight")),
        _Shape("lookRight eyesLookRight", ("eyeLookInLeft", "eyeLookOutRight")),
        _Shape("Fcl_MTH_Fun smile fun happy joy", _both("mouthSmile")),
        _Shape("Fcl_MTH_Angry", _both("mouthFrown")),
        _Shape("Fcl_EYE_Spread", _both("eyeWide")),
        _Shape("Fcl_BRW_Angry", _both("browDown")),
        _Shape("Fcl_BRW_Surprised", _both("browOuterUp")),
        _Shape("Fcl_BRW_Sorrow", ("browInnerUp",)),
    ],
)


def match(names: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """For each of one mesh's shapes that is a face's, the weights whose mean it plays."""
    readings = [(len(name), name, reading) for name in names if (reading := _reading(name))]
    owners = {reading: name for _, name, reading in sorted(readings, reverse=True)}  # The plainest name wins.
    found: dict[str, tuple[str, ...]] = {}
    for group in _GROUPS:
        played = {weight for weights in found.values() for weight in weights}
        for spellings, weights in group:
            name = next((owners[each] for each in map(_plain, spellings.split()) if each in owners), None)
            if name and played.isdisjoint(weights):
                found[name] = weights
    return found


def words(name: str) -> list[str]:
    """In lower case, and with L and R spelled out."""
    return [_SIDES.get(word.lower(), word.lower()) for word in _WORD.findall(name)]


@cache
def _plain(spelling: str) -> str:
    return "".join(words(spelling))


@cache
def _known() -> set[str]:
    return {_plain(spelling) for group in _GROUPS for shape in group for spelling in shape.spellings.split()}


def _reading(name: str) -> str | None:
    """The spelling that a name stands for, without what exporters put before it, as in blendShape1.eyeBlink_L."""
    name = re.sub(r"\.([LR]|left|right)$", r"_\1", re.sub(r"\.\d{3}$", "", name), flags=re.IGNORECASE)
    parts = words(re.split("[.:|]", name)[-1])
    if parts and parts[0] in _SIDES:
        parts.append(parts.pop(0))
    for start in range(len(parts)):
        before, rest = parts[:start], "".join(parts[start:])
        # A short word may end any name, and two shapes in one name make a corrective shape.
        is_other = start and (len(parts) - start < 2 or "".join(before) in _known() or _SIDES.keys() & before)
        if rest in _known() and not is_other:
            return rest
    return None
