"""The roles of MHR, the skeleton of a body from a photo.

Its ankle is a chain of four joints, of which two lie in one place, and its thumb has a joint more than a person's. So
neither can be told from the rest pose.
"""

from collections.abc import Mapping

_MIDDLE = {"hips": "root", "neck.1": "c_neck", "head": "c_head"} | {f"spine.{n + 1}": f"c_spine{n}" for n in range(4)}
_SIDE = {
    "shoulder": "clavicle",
    "upper_arm": "uparm",
    "forearm": "lowarm",
    "hand": "wrist",
    "thigh": "upleg",
    "shin": "lowleg",
    "foot": "talocrural",
    "toe": "ball",
} | {
    f"{finger}.{place}": f"{finger.replace('little', 'pinky')}{place}"
    for finger in ("thumb", "index", "middle", "ring", "little")
    for place in (1, 2, 3)
}
_ROLES = _MIDDLE | {f"{side}.{part}": f"{side[0]}_{name}" for side in ("left", "right") for part, name in _SIDE.items()}


def roles(index: Mapping[str, int]) -> dict[str, str]:
    """Return the bone's name for each role, or none for another skeleton."""
    return dict(_ROLES) if all(name in index for name in _ROLES.values()) else {}


def soles(index: Mapping[str, int]) -> dict[str, int]:
    """The last joint of each ankle's chain, which alone has the whole turn of the foot."""
    last = {f"{side}.foot": f"{side[0]}_transversetarsal" for side in ("left", "right")}
    return {role: index[name] for role, name in last.items() if name in index}
