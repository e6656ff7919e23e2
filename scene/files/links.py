"""The files that Blender reads along with a file: libraries, textures, buffers, sounds and caches."""

import glob
import os
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import bpy

from ... import inputs
from . import gltf_files

_TILE = re.compile("<UDIM>|<UVTILE>")
_FRAME = re.compile(r"\d+(?=\D*$)")


def note_opened(path: Path) -> None:
    """Call this once the file is opened or imported."""
    inputs.note(path, "a file that is being read")
    for file in [*_of_blender(), *(_of_gltf(path) if path.suffix.lower() in gltf_files.ENDINGS else ())]:
        inputs.note(file, f"a file that {path.name} links to")


def find_textures(mesh: Path) -> None:
    """A material file often has the paths of the computer that wrote it. Look for missing images beside the mesh."""
    for image in bpy.data.images:
        given = image.filepath.replace("\\", "/")
        tail = Path(given).parts[-2:]
        tried = image.filepath, given, mesh.parent.joinpath(*tail), mesh.parent.joinpath(*tail[-1:])
        found = next((file for file in tried if os.path.isfile(file)), image.filepath)  # noqa: PTH113 - It never raises.
        if found != image.filepath:
            image.filepath = str(Path(found).absolute())


def of_open_file() -> dict[Path, str]:
    """The user's open file and all that it links to, with their roles."""
    own = {Path(bpy.data.filepath): "the open file"} if bpy.data.filepath else {}
    return dict.fromkeys(_of_blender(), "a file that the open file links to") | own


def _of_blender() -> list[Path]:
    """Missing ones too. Blender's own brushes and assets are left out."""
    names = Counter(bpy.utils.blend_paths(absolute=True, packed=False))
    for kind in (each.identifier for each in bpy.data.bl_rna.properties if each.type == "COLLECTION"):
        # Appended data remembers where it came from, but does not read that file.
        origins = (item.library_weak_reference for item in getattr(bpy.data, kind) if kind != "all_ids")
        names.subtract(bpy.path.abspath(origin.filepath) for origin in origins if origin)
    files = [Path(name) for name in +names if name]
    for image in bpy.data.images:
        if image.source in ("TILED", "SEQUENCE") and not image.packed_file:
            first = Path(bpy.path.abspath(image.filepath, library=image.library))
            number = _TILE if image.source == "TILED" else _FRAME
            files += sorted(first.parent.glob(number.sub("*[0-9]", glob.escape(first.stem)) + first.suffix))
    own = Path(bpy.utils.system_resource("DATAFILES"))
    return [file for file in files if file.is_absolute() and not file.is_relative_to(own)]


def _of_gltf(path: Path) -> list[Path]:
    """The importer packs these, and forgets where they were."""
    with suppress(OSError, ValueError):
        document = gltf_files.document_of(path)
        addresses = (each.get("uri") for kind in ("buffers", "images") for each in document.get(kind, ()))
        return [path.parent / unquote(each) for each in addresses if each and not each.startswith("data:")]
    return []
