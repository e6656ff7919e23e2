"""What each game engine expects of a file, and the checks of an export that need no Blender."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...errors import KinemimeError, refusal
from ...files import check_writable, read_bytes, written_whole
from ...motion.names import cut
from . import fbx_paths, unity_meta


@dataclass(frozen=True)
class Engine:
    label: str
    ending: str  # The format that it prefers.
    z_up_centimetres: bool = False  # In FBX. glTF is always Y up and in metres.
    armature: str | None = None  # Unreal makes the armature's node one more root bone, unless it has this name.
    loop_suffix: str = ""  # Godot loops an animation whose name ends so, and takes the ending off.
    one_per_fbx: bool = False  # Epic's manual allows one animation for each skeletal mesh in an FBX file.
    has_meta: bool = False  # Unity reads an FBX file's import settings from a file beside it.


ENGINES = {
    "unity": Engine("Unity", ".fbx", has_meta=True),
    "unreal": Engine("Unreal", ".fbx", z_up_centimetres=True, armature="Armature", one_per_fbx=True),
    "godot": Engine("Godot", ".glb", loop_suffix="-loop"),
}
FORMAT, VERSION = "kinemime-clips", 1  # Of the list of clips.
_NAME_BYTES = 50  # Blender 4 holds 63, and a name may yet get a number and a suffix.
_LIST_BYTES = 100_000_000
# Godot 4 loops an animation whose name has the first of these, and takes it off. With the second, it only loops it.
_LOOP_WORD = re.compile(r"(?i)[_-](loop_mode|loop|cycle)(?=[\d_]*$)")
_LOOP_START, _LOOP_END = re.compile(r"(?i)^(?=loop|cycle)"), re.compile(r"(?i)(loop|cycle)$")


def check(engine: str | None, path: Path) -> None:
    if engine is not None and engine not in ENGINES:
        raise KinemimeError(f'There is no preset for "{engine}". Choose from {", ".join(ENGINES)}.')
    if path.suffix.lower() not in (".fbx", ".glb"):
        purpose = f" for {ENGINES[engine].label}" if engine else ""
        raise KinemimeError(f"Cannot write {path}{purpose}: give a name that ends in .fbx or .glb.")


def checked_error(centimetres: float) -> float:
    if not 0 < centimetres < math.inf:
        raise refusal(
            "Keys cannot be reduced within an error of {:g} cm. Give {--reduce} more than 0, such as 1.", centimetres
        )
    return float(centimetres)


def clips_file(path: Path) -> Path:
    return path.with_suffix(".json")


def check_clips_file(path: Path) -> None:
    """The user did not name that file, so it may be another one, such as the rig's bone map."""
    check_writable(listing := clips_file(path))
    if listing.is_file() and not _read_list(path):
        raise KinemimeError(
            f"Cannot write the list of clips to {listing}: that is another kind of file. Give the output another name."
        )


def _read_list(path: Path) -> dict[str, Any]:
    """The list of clips beside this file. It is empty if there is none."""
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        listing = json.loads(read_bytes(clips_file(path), _LIST_BYTES))
        if listing["format"] == FORMAT:
            return dict(listing)
    return {}


def animation_files(engine: Engine, output: Path, names: list[str]) -> list[str]:
    """The name of the file that holds each animation. One that no earlier export wrote is not written over."""
    if not (engine.one_per_fbx and output.suffix.lower() == ".fbx"):
        return [output.name] * len(names)
    files, ours = [f"{output.stem}_{name}{output.suffix}" for name in names[1:]], _animation_files(output)
    for path in map(output.with_name, files):
        if path.exists() and path.name.casefold() not in map(str.casefold, ours):
            raise KinemimeError(
                f"Cannot write {path}: that file is no part of an earlier export to {output.name}. "
                "Move it, or give the output another name."
            )
    return [output.name, *files]


def _animation_files(path: Path) -> list[str]:
    files = _read_list(path).get("animation_files")
    return [str(file) for file in files] if isinstance(files, list) else []


def write_list(
    temp_path: Path, output: Path, preset: str, fps: float, root: str, clips: list[dict[str, Any]]
) -> list[str]:
    """Put the list of clips beside `temp_path`, and any import settings. Return warnings."""
    engine, earlier = ENGINES[preset], _read_list(output)
    files = {clip["file"] for clip in clips} - {output.name}
    files |= {file for file in _animation_files(output) if (output.parent / file).exists()}
    listing = {"format": FORMAT, "version": VERSION, "file": output.name, "engine": preset, "fps": round(fps, 3)}
    listing |= {"root_bone": re.sub("[:/]", "_", root) if engine.loop_suffix else root, "clips": clips}
    listing |= {"animation_files": sorted(files)} if files else {}
    clips_file(temp_path).write_text(json.dumps(listing, indent=2, ensure_ascii=False) + "\n", "utf-8")
    if not (engine.has_meta and temp_path.suffix == ".fbx"):
        return []
    before = []
    with suppress(LookupError, TypeError, ValueError, OverflowError):  # The list is open to editing.
        before = [unity_meta.UnityClip.of(clip) for clip in earlier["clips"]]
    return unity_meta.write(temp_path, output, root, [unity_meta.UnityClip.of(clip) for clip in clips], before)


@contextmanager
def written_together(path: Path, engine: str | None) -> Iterator[Path]:
    """Yield where to write the character, and the engine's other files beside it. They appear only if all goes well."""
    with ExitStack() as stack:
        listing = stack.enter_context(written_whole(clips_file(path))) if engine else None
        temp_path = stack.enter_context(written_whole(path))
        # Blender adds its own ending to a name whose ending is in capitals.
        yield (plain := temp_path.absolute().with_suffix(path.suffix.lower()))
        moves = {plain: temp_path}
        if listing:
            others = {name: plain.with_name(name).with_suffix(plain.suffix) for name in _animation_files(plain)}
            others[unity_meta.file_of(path).name] = unity_meta.file_of(plain)
            for name, file in others.items():
                if file.is_file():
                    moves[file] = stack.enter_context(written_whole(path.with_name(name)))
            moves[clips_file(plain)] = listing
        for file, place in moves.items():
            if file.suffix == ".fbx":
                fbx_paths.remove(file)
            file.replace(place)


def is_named_loop(name: str) -> bool:
    """As "Walk Cycle" and "run-loop" are."""
    return bool(_LOOP_WORD.search(_plain(name)))


def animation_names(engine: Engine, names: list[str], loops: list[bool]) -> list[str]:
    """The names that the engine shows. No two differ in case alone."""
    stems = plain = [_plain(name) for name in names]
    if engine.loop_suffix:
        stems = [_for_godot(stem, is_loop) for stem, is_loop in zip(stems, loops, strict=True)]
    found, taken = list(stems), set()
    for index in sorted(range(len(names)), key=lambda index: stems[index] != plain[index]):  # "Walk" stays "Walk".
        choices = (stems[index] + f"_{number}" * (number > 1) for number in range(1, len(names) + 1))
        found[index] = next(choice for choice in choices if choice.casefold() not in taken)
        taken.add(found[index].casefold())
    return found


def name_in_file(engine: Engine, name: str, is_loop: bool) -> str:
    return name + engine.loop_suffix * is_loop


def _plain(name: str) -> str:
    """Engines make file names and paths of it, so only letters, digits, _ and - stay."""
    return cut(re.sub(r"[^\w-]+", "_", name), _NAME_BYTES).strip("_") or "Take"


def _for_godot(name: str, is_loop: bool) -> str:
    """A name that Godot leaves as it is, and from which it does not guess a loop."""
    if is_loop:
        while _LOOP_WORD.search(name):
            name = _LOOP_WORD.sub("", name, count=1).strip("_") or "Take"
        return name
    name = cut(_LOOP_START.sub("once_", name), _NAME_BYTES)
    return f"{name}_once" if _LOOP_WORD.search(name) or _LOOP_END.search(name) else name
