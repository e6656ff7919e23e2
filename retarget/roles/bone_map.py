"""Which bone plays which role, with the user's adjustments, and its file."""

import difflib
import json
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ... import inputs
from ...errors import KinemimeError, concerning
from ...files import by_plain_keys, parse_json, read_bytes, written_whole
from .anatomy import ROLE

if TYPE_CHECKING:
    from ..rig import Rig

FORMAT, VERSION = "kinemime-bone-map", 1
MOST_BYTES = 1_000_000
_LARGEST = 1e6
_KEYS = ("format", "version", "bones", "controls", "offsets", "arm_spacing", "switches")


@dataclass(frozen=True)
class BoneMap:
    """The first three are keyed by role."""

    bones: dict[str, str] = field(default_factory=dict)
    controls: dict[str, str] = field(default_factory=dict)  # What takes the keys in place of the role's own bone.
    offsets: dict[str, tuple[float, ...]] = field(default_factory=dict)  # Degrees about the bone's X, Y and Z.
    arm_spacing: float = 0.0  # Degrees by which hanging arms are held away from the body.
    switches: dict[str, dict[str, float]] = field(default_factory=dict)  # Custom properties to key, by bone.

    def check(self, rig: "Rig") -> None:
        """Refuse a map that does not fit the rig."""
        named = [*self.bones.items(), *self.controls.items(), *(("switch", name) for name in self.switches)]
        if missing := [(role, name) for role, name in named if name not in rig.index]:
            shown = [f'"{name}" ({role}{_look_alike(name, rig)})' for role, name in missing[:5]]
            more = f" and {len(missing) - 5} more" if len(missing) > 5 else ""
            raise KinemimeError(
                f'The bone map names bones that "{rig.name}" does not have: {", ".join(shown)}{more}. '
                "Correct the map, or detect the bones again."
            )
        if "hips" not in self.bones:
            raise KinemimeError(f'The bone map of "{rig.name}" has no hips. Choose the bone that carries the body.')
        roles: dict[str, str] = {}
        for role, name in self.bones.items():
            if roles.setdefault(name, role) != role:
                raise KinemimeError(f'The bone map has "{name}" as both {roles[name]} and {role}. Give it one role.')


def _look_alike(name: str, rig: "Rig") -> str:
    """Bones' names are exact, and a stray space or an accent that is stored apart is hard to see."""

    def plain(text: str) -> list[str]:
        return unicodedata.normalize("NFKC", text).casefold().split()

    return next((f'; copy the name "{bone}"' for bone in rig.index if plain(bone) == plain(name)), "")


def to_text(bone_map: BoneMap) -> str:
    return json.dumps({"format": FORMAT, "version": VERSION} | vars(bone_map), indent=2, ensure_ascii=False)


def from_text(text: str | bytes, where: str) -> BoneMap:
    """`where` names the text's place in messages."""
    try:
        return _parse(parse_json(text))
    except ValueError as error:
        raise KinemimeError(
            f"Cannot read {where} as a bone map: {error}. Correct it, or save the map again."
        ) from error


@concerning("map")
def load(path: Path | str) -> BoneMap:
    inputs.note(Path(path), "the bone map's own file")
    try:
        return from_text(read_bytes(Path(path), MOST_BYTES), str(path))
    except OSError as error:
        raise KinemimeError(f"Cannot read the bone map {path}: {error.strerror}. Check the path.") from error


def save(bone_map: BoneMap, path: Path | str) -> None:
    with written_whole(Path(path)) as temp_path:
        temp_path.write_text(to_text(bone_map) + "\n", encoding="utf-8")


def _parse(data: Any) -> BoneMap:
    data = by_plain_keys(data) if isinstance(data, dict) else {}
    if str(data.get("format")).lower() != FORMAT:
        raise ValueError(f'it does not have "format": "{FORMAT}"')
    if data.get("version") != VERSION:
        raise ValueError(f"its version is {json.dumps(data.get('version'))}, and this Kinemime reads version {VERSION}")
    for key in data.keys() - _KEYS:
        nearest = difflib.get_close_matches(key, _KEYS, 1, 0)[0]
        raise ValueError(f'"{key}" is no part of a map (the nearest is "{nearest}")')
    json.dumps(data, ensure_ascii=False).encode()  # JSON allows half of a surrogate pair; Blender's names do not.
    offsets = {}
    for role, angles in _by_role(data, "offsets").items():
        if not isinstance(angles, list) or len(angles) != 3:
            raise ValueError(f"the offset of {role} is not three angles")
        offsets[role] = tuple(_number(angle, f"the offset of {role}") for angle in angles)
    switches = {
        bone: {name: _number(value, f'the switch "{name}"') for name, value in _table(values, bone).items()}
        for bone, values in _table(data.get("switches", {}), "switches").items()
    }
    spacing = _number(data.get("arm_spacing", 0), "arm_spacing")
    return BoneMap(_names(data, "bones"), _names(data, "controls"), offsets, spacing, switches)


def _table(value: Any, name: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f'"{name}" is not a table in braces')
    return value


def _by_role(data: dict[str, Any], key: str) -> dict[str, Any]:
    table = by_plain_keys(_table(data.get(key, {}), key))
    for role in table:
        if not ROLE.fullmatch(role):
            raise ValueError(f'"{role}" is no role (they are spelled like hips, spine.1 and left.upper_arm)')
    return {role: value for role, value in table.items() if value not in (None, "")}


def _names(data: dict[str, Any], key: str) -> dict[str, str]:
    names = _by_role(data, key)
    for role, name in names.items():
        if not isinstance(name, str):
            raise ValueError(f"{role} is not a bone's name in quotes")
    return names


def _number(value: Any, name: str) -> float:
    if not isinstance(value, int | float) or not abs(value) < _LARGEST:
        raise ValueError(f"{name} holds {json.dumps(value)[:30]}, which is no number under {_LARGEST:,.0f}")
    return float(value)
