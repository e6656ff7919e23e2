"""What a made camera shows behind the body. It needs no bpy."""

import hashlib
import io
from dataclasses import dataclass
from weakref import WeakValueDictionary

from PIL import Image

from ...bodies.capture.picture import Picture, from_bytes
from ...models.catalogue import DRAFT
from ...motion.clip import Origin
from ...motion.names import cut
from .footage import Footage

_MOST_LOSSLESS = 3e6  # Pixels. PNG would take seconds for a phone's photo.
_originals: WeakValueDictionary[str, Picture] = WeakValueDictionary()  # By their copy's digest, while a job keeps them.


def digest_of(photo: bytes) -> str:
    return hashlib.sha256(photo).hexdigest()


def original(photo: bytes, name: str) -> Picture:
    """The picture of a backdrop. A JPEG's own pixels differ a little, so the networks would have to look again."""
    digest = digest_of(photo)
    found = _originals[digest] = _originals.get(digest) or from_bytes(photo, name)
    return found


@dataclass(frozen=True)
class Backdrop:
    """A photo, or the footage from its frame `first`, counted from 0."""

    name: str
    photo: bytes = b""
    footage: Footage | None = None
    first: int = 0

    @classmethod
    def of(cls, picture: Picture) -> "Backdrop":
        """Blender heeds no EXIF and reads no HEIC, so it gets a copy of what the network saw."""
        image, file = Image.fromarray(picture.pixels), io.BytesIO()
        if image.width * image.height <= _MOST_LOSSLESS:
            image.save(file, "PNG", compress_level=1)
        else:
            image.save(file, "JPEG", quality=95)
        _originals[digest_of(file.getvalue())] = picture
        return cls(picture.name.rpartition(".")[0] or picture.name, file.getvalue())

    def title(self, origin: Origin) -> str:
        """What the body, its camera and its take are called. A name holds 63 bytes, and must keep its end."""
        name = cut(self.name, 40)
        return f"{name} (draft)" if origin.model == DRAFT.name else name
