"""The model that made a motion, and its licence, in GLB and FBX files."""

import json
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bpy.types import Action, Object

from ..motion.clip import Origin
from . import actions

_MODEL, _LICENCE = "kinemime_model", "kinemime_licence"
_JSON_START = 20  # After a GLB's header, and that of its first chunk.


def of(takes: Sequence[Action]) -> Origin:
    """Every model and licence among them."""
    origins = [actions.origin(take) for take in takes]
    models, licences = [each.model for each in origins], [each.licence for each in origins]
    model, licence = (", ".join(filter(None, dict.fromkeys(names))) for names in (models, licences))
    return Origin(model, licence)


def mark_armature(armature: Object, origin: Origin) -> bool:
    """Give the armature custom properties for FBX, in place of our others. Return whether there is anything to say."""
    for owner in (armature, armature.data):
        for key in [key for key in owner.keys() if key.startswith("kinemime")]:  # noqa: SIM118 - It is no dictionary.
            del owner[key]
    for key, value in _properties(origin).items():
        armature[key] = value
    return bool(_properties(origin))


def mark_glb(path: Path, origin: Origin) -> None:
    """Add to the asset's extras. The exporter's own option would publish every custom property of the scene too."""
    if properties := _properties(origin):
        document, rest = _split(path.read_bytes())
        document["asset"].setdefault("extras", {}).update(properties)
        text = json.dumps(document, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 4)
        header = struct.pack("<4sIII4s", b"glTF", 2, _JSON_START + len(text) + len(rest), len(text), b"JSON")
        path.write_bytes(header + text + rest)


def read(path: Path, armature: Object) -> Origin:
    """`armature` is what Blender imported from the FBX or glTF file."""
    found: Any = armature
    if path.suffix.lower() != ".fbx":
        extras = document_of(path)["asset"].get("extras")
        found = extras if isinstance(extras, dict) else {}
    return Origin(str(found.get(_MODEL, "")), str(found.get(_LICENCE, "")))


def document_of(path: Path) -> dict[str, Any]:
    """The JSON of a glTF file of either kind."""
    data = path.read_bytes()
    return _split(data)[0] if data.startswith(b"glTF") else dict(json.loads(data))


def _properties(origin: Origin) -> dict[str, str]:
    return {key: value for key, value in ((_MODEL, origin.model), (_LICENCE, origin.licence)) if value}


def _split(glb: bytes) -> tuple[dict[str, Any], bytes]:
    end = _JSON_START + struct.unpack_from("<I", glb, 12)[0]
    return json.loads(glb[_JSON_START:end]), glb[end:]
