"""The model that made a motion, and its licence, in GLB and FBX files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bpy.types import Action, Object

from ...motion.clip import Origin
from ..actions import writer
from ..files import gltf_files

_MODEL, _LICENCE = "kinemime_model", "kinemime_licence"


def of(takes: Sequence[Action]) -> Origin:
    """Every model and licence of these takes."""
    origins = [writer.origin(take) for take in takes]
    models, licences = [each.model for each in origins], [each.licence for each in origins]
    model, licence = (", ".join(filter(None, dict.fromkeys(names))) for names in (models, licences))
    return Origin(model, licence)


def mark_document(document: dict[str, Any], origin: Origin) -> None:
    """Add to the extras of a glTF document's asset."""
    if added := properties(origin):
        extras = document["asset"].get("extras", {})
        document["asset"]["extras"] = (extras if isinstance(extras, dict) else {"extras": extras}) | added


def read(path: Path, armature: Object) -> Origin:
    """`armature` is what Blender imported from the FBX or glTF file."""
    found: Any = armature
    if path.suffix.lower() != ".fbx":
        extras = gltf_files.document_of(path)["asset"].get("extras")
        found = extras if isinstance(extras, dict) else {}
    return Origin(str(found.get(_MODEL, "")), str(found.get(_LICENCE, "")))


def properties(origin: Origin) -> dict[str, str]:
    """In an FBX file, these are custom properties of the armature."""
    return {key: value for key, value in ((_MODEL, origin.model), (_LICENCE, origin.licence)) if value}
