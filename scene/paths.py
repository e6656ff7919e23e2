"""Paths as Blender's fields and scripts give them."""

import os
from pathlib import Path

import bpy


def absolute(path: str | Path) -> Path:
    """Resolve "//", which stands for the open file's folder, and "~"."""
    return Path(os.path.expanduser(bpy.path.abspath(str(path))))


def name_or_path(text: str) -> str:
    """For an argument that is a model's name or its file."""
    return str(absolute(text)) if text.startswith(("//", "~")) else text
