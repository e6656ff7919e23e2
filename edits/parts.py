"""The parts of a body that an edit can be kept to, and the shapes of a hand. The panel reads this, so it is light."""

from collections.abc import Collection, Mapping, Sequence

from ..errors import KinemimeError, refusal
from ..retarget.roles.anatomy import LEG

_SINGLE = ("head", "spine", "left_arm", "right_arm", "left_fingers", "right_fingers", "hips", "left_leg", "right_leg")
PARTS: dict[str, tuple[str, ...]] = {name: (name,) for name in _SINGLE} | {
    "left_arm": ("left_arm", "left_fingers"),
    "right_arm": ("right_arm", "right_fingers"),
    "arms": _SINGLE[2:6],
    "upper_body": _SINGLE[:6],
    "lower_body": _SINGLE[6:],
}
SHAPES = ("relaxed", "fist", "grip", "flat")
UNKEYED = "none"


def expanded(parts: Collection[str]) -> set[str]:
    """The single parts that these names stand for."""
    names = [name.replace("-", "_") for name in parts]
    for name in names:
        if name not in PARTS:
            raise refusal('{--parts}: "{}" is no part of the body. Choose from {}.', name, ", ".join(PARTS))
    return {single for name in names for single in PARTS[name]}


def part_of(role: str) -> str | None:
    side, _, rest = role.partition(".")
    if side not in ("left", "right"):
        return {"hips": "hips", "spine": "spine", "neck": "head", "head": "head"}.get(side)
    if rest.endswith(("_ik", "_pole")):
        return None
    return f"{side}_{'fingers' if '.' in rest else 'leg' if rest in LEG else 'arm'}"


def bones_of(parts: Collection[str], roles: Mapping[str, int], parents: Sequence[int]) -> set[int]:
    """A bone with no role, such as a twist bone, goes with the nearest above it that has one."""
    wanted, owners = expanded(parts), {bone: part for role, bone in roles.items() if (part := part_of(role))}

    def owner(bone: int) -> str | None:
        return None if bone < 0 else owners.get(bone) or owner(parents[bone])

    found = {bone for bone in range(len(parents)) if owner(bone) in wanted}
    if not found:
        raise KinemimeError(f"The body has no bones for {', '.join(parts)}. Choose other parts, or map those bones.")
    return found
