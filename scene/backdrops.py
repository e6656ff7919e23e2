"""What a made camera shows behind the body. It needs no bpy."""

import io
from dataclasses import dataclass

from PIL import Image

from ..models.catalogue import DRAFT
from ..motion.clip import Origin
from ..motion.names import cut
from ..motion.photo.picture import Picture
from .footage import Footage

_MOST_LOSSLESS = 3e6  # Pixels. PNG would take seconds for a phone's photo.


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
        return cls(picture.name.rpartition(".")[0] or picture.name, file.getvalue())

    def title(self, origin: Origin) -> str:
        """What the body, its camera and its take are called. A name holds 63 bytes, and must keep its end."""
        name = cut(self.name, 40)
        return f"{name} (draft)" if origin.model == DRAFT.name else name
