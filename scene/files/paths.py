"""Paths as Blender's fields and scripts give them."""

import os
from pathlib import Path

import bpy

# An option of path properties. Without it, newer versions warn of a path that begins with "//".
RELATIVE = {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set()


def absolute(path: str | Path) -> Path:
    """Resolve "//", which stands for the open file's folder, and "~"."""
    return Path(os.path.expanduser(bpy.path.abspath(str(path))))


def name_or_path(text: str) -> str:
    """For an argument that is a model's name or its file."""
    return str(absolute(text)) if text.startswith(("//", "~")) else text
