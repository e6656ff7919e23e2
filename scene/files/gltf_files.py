"""Gets a glTF or VRM file ready for Blender's importer, which makes bones only of the joints of a skin."""

import json
import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ...errors import KinemimeError

ENDINGS = (".glb", ".gltf", ".vrm", ".vrma")
JSON_START = 20  # After a GLB's header, and that of its first chunk.
Document = dict[str, Any]


def split(data: bytes) -> tuple[Document, bytes]:
    """The JSON of a .gltf or a GLB file, and a GLB's further chunks."""
    if not data.startswith(b"glTF"):
        return json.loads(data), b""
    end = JSON_START + struct.unpack_from("<I", data, 12)[0]
    return json.loads(data[JSON_START:end]), data[end:]


def document_of(path: Path) -> Document:
    return split(path.read_bytes())[0]


def joined(document: Document, chunks: bytes) -> bytes:
    """A GLB file."""
    text = json.dumps(document, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    return struct.pack("<4sIII4s", b"glTF", 2, JSON_START + len(text) + len(chunks), len(text), b"JSON") + text + chunks


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Around work on a document, any part of which may be missing or of another type."""
    try:
        yield
    except OSError as error:
        raise KinemimeError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, struct.error) as error:
        raise KinemimeError(
            f"Blender cannot read {path}: it is cut short, damaged or no glTF file. Copy or export it again."
        ) from error


def targets(document: Document) -> list[dict[str, Any]]:
    """The node and property of each animation channel."""
    return [channel["target"] for each in document.get("animations", ()) for channel in each["channels"]]


def check_channels(path: Path) -> None:
    """Blender would skip a channel that it does not know, and leave that joint still."""
    with reading(path):
        for target in targets(document_of(path)):
            if target["path"] not in ("translation", "rotation", "scale", "weights") and "extensions" not in target:
                raise KinemimeError(f"{path} animates {target['path'][:30]!r}, which is not glTF. Export it again.")


@contextmanager
def changed_copy(path: Path, document: Document, chunks: bytes) -> Iterator[Path]:
    """A temporary GLB of the document. It lies in another folder, so it names linked files by their whole paths."""
    with reading(path):
        for entry in (*document.get("buffers", ()), *document.get("images", ())):
            if "uri" in entry and not entry["uri"].startswith("data:") and not Path(entry["uri"]).is_absolute():
                entry["uri"] = f"{quote(path.absolute().parent.as_posix())}/{entry['uri']}"
    with tempfile.TemporaryDirectory(prefix="kinemime-") as folder:
        (copy := Path(folder, f"{path.stem}.glb")).write_bytes(joined(document, chunks))
        yield copy
