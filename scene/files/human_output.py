"""Writes a human to a file. It needs no bpy, and touches no open file."""

from pathlib import Path
from typing import TYPE_CHECKING

from ...errors import KinemimeError
from ...files import check_writable
from ...motion.clip import Origin
from ..export import game_engines
from ..headless import client

if TYPE_CHECKING:
    from ...bodies.human.design import Design

ENDINGS = (".blend", ".glb", ".fbx", ".obj")


def check(path: Path) -> None:
    if path.suffix.lower() not in ENDINGS:
        raise KinemimeError(f"Cannot write a human to {path}: give a name that ends in one of {', '.join(ENDINGS)}.")
    check_writable(path)


def write(design: "Design", path: Path, name: str | None = None) -> list[str]:
    """Write the file whole or not at all, and return warnings."""
    check(path)
    if path.suffix.lower() == ".obj":
        from ...bodies import obj_file

        obj_file.write([design.obj_mesh(name or "Human")], path, Origin("human", "CC0-1.0"))
        return []
    with game_engines.written_together(path, None) as temp_path:
        task = "scene.headless.human_tasks:write"
        return list(client.call(task, path, values=design.asked, name=name, temp_path=temp_path, output=path))
