"""The model that made a motion, and its licence, in GLB and FBX files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bpy.types import Action, Object

from ...motion.clip import Origin
from ..actions import writer
from ..files import gltf_files

_MODEL, _LICENCE = "kinemime_model", "kinemime_licence"


def of(takes: Sequence[Action]) -> Origin:
    """Every model and licence among them."""
    origins = [writer.origin(take) for take in takes]
    models, licences = [each.model for each in origins], [each.licence for each in origins]
    model, licence = (", ".join(filter(None, dict.fromkeys(names))) for names in (models, licences))
    return Origin(model, licence)


def mark_armature(armature: Object, origin: Origin) -> None:
    """Give the armature custom properties for FBX."""
    for key, value in _properties(origin).items():
        armature[key] = value


def mark_document(document: dict[str, Any], origin: Origin) -> None:
    """Add to the extras of a glTF document's asset."""
    if properties := _properties(origin):
        extras = document["asset"].get("extras", {})
        document["asset"]["extras"] = (extras if isinstance(extras, dict) else {"extras": extras}) | properties


@contextmanager
def glb_document(path: Path) -> Iterator[dict[str, Any]]:
    """Changes to it are written back."""
    document, chunks = gltf_files.split(path.read_bytes())
    yield document
    path.write_bytes(gltf_files.joined(document, chunks))


def read(path: Path, armature: Object) -> Origin:
    """`armature` is what Blender imported from the FBX or glTF file."""
    found: Any = armature
    if path.suffix.lower() != ".fbx":
        extras = document_of(path)["asset"].get("extras")
        found = extras if isinstance(extras, dict) else {}
    return Origin(str(found.get(_MODEL, "")), str(found.get(_LICENCE, "")))


def document_of(path: Path) -> dict[str, Any]:
    """The JSON of a glTF file of either kind."""
    return gltf_files.split(path.read_bytes())[0]


def _properties(origin: Origin) -> dict[str, str]:
    return {key: value for key, value in ((_MODEL, origin.model), (_LICENCE, origin.licence)) if value}
