"""What each game engine expects of a file, and the checks of a delivery that need no Blender."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import KinemimeError
from ..files import check_writable, written_whole
from ..motion.names import cut
from . import fbx_paths


@dataclass(frozen=True)
class Engine:
    label: str
    ending: str  # The format that it prefers.
    z_up_centimetres: bool = False  # In FBX. glTF is always Y up and in metres.
    armature: str | None = None  # Unreal makes the armature's node one more root bone, unless it has this name.
    loop_suffix: str = ""  # Godot loops an animation whose name ends so, and takes the ending off.


ENGINES = {
    "unity": Engine("Unity", ".fbx"),
    "unreal": Engine("Unreal", ".fbx", z_up_centimetres=True, armature="Armature"),
    "godot": Engine("Godot", ".glb", loop_suffix="-loop"),
}
FORMAT, VERSION = "kinemime-clips", 1  # Of the list of clips.
_NAME_BYTES = 50  # Blender 4 holds 63, and a name may yet get a number and a suffix.


def check(engine: str | None, path: Path) -> None:
    if engine is not None and engine not in ENGINES:
        raise KinemimeError(f'There is no preset for "{engine}". Choose from {", ".join(ENGINES)}.')
    if path.suffix.lower() not in (".fbx", ".glb"):
        purpose = f" for {ENGINES[engine].label}" if engine else ""
        raise KinemimeError(f"Cannot write {path}{purpose}: give a name that ends in .fbx or .glb.")


def checked_error(centimetres: float) -> float:
    if not 0 < centimetres < math.inf:
        raise KinemimeError(
            f"Keys cannot be reduced within an error of {centimetres:g} cm. Give --reduce more than 0, such as 1."
        )
    return float(centimetres)


def clips_file(path: Path) -> Path:
    return path.with_suffix(".json")


def check_clips_file(path: Path) -> None:
    """She did not name that file, so it may be one of hers, such as the rig's bone map."""
    check_writable(listing := clips_file(path))
    if listing.is_file():
        with suppress(OSError, ValueError, AttributeError, RecursionError):
            if json.loads(listing.read_bytes()).get("format") == FORMAT:
                return
        raise KinemimeError(
            f"Cannot write the list of clips to {listing}: that is another kind of file. Give the output another name."
        )


@contextmanager
def drafted(path: Path, engine: str | None) -> Iterator[Path]:
    """Yield where to write the character, with an engine's clips file beside it. Both appear only if all goes well."""
    with ExitStack() as stack:
        listing = stack.enter_context(written_whole(clips_file(path))) if engine else None
        draft = stack.enter_context(written_whole(path))
        # Blender adds its own ending to a name whose ending is in capitals.
        yield (plain := draft.absolute().with_suffix(path.suffix.lower()))
        if plain.suffix == ".fbx":
            fbx_paths.remove(plain)
        plain.replace(draft)
        if listing:
            clips_file(plain).replace(listing)


def animation_names(engine: Engine, names: list[str], loops: list[bool]) -> list[str]:
    """Engines make file names and paths of them, so only letters, digits, _ and - stay. No two differ in case alone."""
    taken, found = set(), []
    for name, is_loop in zip(names, loops, strict=True):
        stem = cut(re.sub(r"[^\w-]+", "_", name), _NAME_BYTES).strip("_") or "Take"
        if is_loop and engine.loop_suffix:
            stem = re.sub(r"(?i)(?<=.)[_-]loop$", "", stem)
        choices = (f"{stem}_{number}" if number > 1 else stem for number in range(1, len(names) + 1))
        stem = next(choice for choice in choices if choice.casefold() not in taken)
        taken.add(stem.casefold())
        found.append(stem + engine.loop_suffix * is_loop)
    return found
