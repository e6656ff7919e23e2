"""Kinemime: motion from text, on any humanoid rig, inside Blender.

This is the extension's entry point and the Python API. Each function imports what it needs when it is called, so that
enabling the extension is quick, and so that the package works without `bpy` until a rig is involved.
"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from . import inputs, stopping
from .errors import KinemimeError
from .options import (
    COMPUTE,
    CONVERT,
    GENERATE,
    JOB_DEFAULTS,
    OUTPUT,
    PHOTO,
    RIG,
    ComputeOptions,
    ConvertOptions,
    GenerateOptions,
    JobOptions,
    OutputOptions,
    PhotoOptions,
    Table,
    Values,
    fields_from,
    from_keywords,
    takes,
    to_keywords,
)

if TYPE_CHECKING:
    from .body.person import Body
    from .motion.clip import Clip
    from .motion.constraints import Constraint
    from .motion.rotations import Array
    from .progress import Progress
    from .retarget.placing import RootMotion
else:

    def __getattr__(name: str) -> type[Clip]:
        if name != "Clip":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from .motion.clip import Clip

        return Clip


__all__ = [
    "Clip",
    "KinemimeError",
    "animate",
    "bake",
    "clean_up",
    "edit",
    "encode",
    "export",
    "generate",
    "load",
    "photo",
    "reduce",
    "save",
    "version",
]


@takes(GENERATE)
def generate(
    prompt: str | Sequence[str] = (),
    *,
    rig: Any = None,
    armature: str | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    **options: Unpack[GenerateOptions],
) -> Clip:
    """Make a clip from a prompt, or a sequence from several. The options are those of `kinemime generate`.

    `rig` is the armature object or the file that the clip is bound for. A loop's speed is then that character's, and
    hands are shaped and pinned when the clip is put on it.
    """
    from .jobs.generate import Generation, Request
    from .progress import finish

    values = _resolved(from_keywords(GENERATE, options, "generate")) | {"prompt": prompt, "rig": rig}
    leg_length = _leg_length(rig, armature) if values.get("speed") and rig else None
    request = Request.from_options(values, load, leg_length)
    generation = Generation(request)
    clip = finish(generation.run(), on_progress)
    _warn(generation.warnings)
    return clip


def clean_up(clip: Clip, constraints: str | Path | Sequence[Constraint] = ()) -> Clip:
    """Plant the feet of a clip on a model's skeleton, and bend it onto its constraints, as `generate` does."""
    from .jobs.generate.given_constraints import cleaned

    return cleaned(clip, Path(constraints) if isinstance(constraints, str) else constraints)


@takes(COMPUTE)
def encode(
    prompt: str, *, encoder: str | Path | None = None, chat_header: bool = True, **options: Unpack[ComputeOptions]
) -> Array:
    """Return a prompt's text embedding, which `generate` takes as `embedding`."""
    from .engine.devices import Compute
    from .jobs.generate.encode import encoding
    from .progress import finish

    compute = Compute.from_options(from_keywords(COMPUTE, options, "encode"))
    return finish(encoding(prompt, encoder, compute, chat_header).run())[0]


def load(source: Any, *, animation: str | None = None, armature: str | None = None) -> Clip:
    """Read a clip from any file that `kinemime convert` reads, or from an action or a character of the open file.

    `animation` and `armature` each pick one of a file that has several.
    """
    from .motion.clip import Clip
    from .scene.files.sources import load_clip

    if isinstance(source, Clip):
        return source
    if _is_in_blender(source):
        from .scene.edits.arguments import clip_of

        return clip_of(source)
    found: list[str] = []
    clip = load_clip(Path(source), found.append, animation, armature)
    _warn(found)
    return clip


@takes(OUTPUT)
@stopping.tidily()
@inputs.guarded()
def save(
    clip: Clip | str | Path | Mapping[str, Clip | str | Path], path: str | Path, **options: Unpack[OutputOptions]
) -> dict[str, Any]:
    """Write a clip, or several by name, in the format that the path's ending names, and return the report."""
    from .scene.files.output import NamedClip, Output

    output = Output(Path(path), **_output(OUTPUT, from_keywords(OUTPUT, options, "save")))
    for source in clip.values() if isinstance(clip, Mapping) else [clip]:
        if isinstance(source, str | Path):
            output.check_paths(source=Path(source))
    if isinstance(clip, Mapping):
        return output.write_all([NamedClip(name, load(each)) for name, each in clip.items()])
    return output.write(load(clip))


def animate(
    armature: Any, clip: Clip | str | Path, *, root_motion: RootMotion = "hips", name: str | None = None
) -> Any:
    """Put a clip on an armature object of the open Blender file, and return the new action."""
    from .scene.takes.play import play

    take = play(_armature(armature), load(clip), root_motion, name=name)
    _warn(take.report.warnings)
    return take.action


@takes(CONVERT)
def edit(take: Any, *, rig: Any = None, **options: Unpack[ConvertOptions]) -> Any:
    """Return an edited copy of a clip. The arguments are those of `kinemime convert`, and `rig` is as for `generate`.

    Given an armature object, assign an edited copy of its action and return that. Ranges then count the scene's
    frames. For both, a stance, layer or hand shape may be an action, and a pin's target an object.
    """
    from .edits.pipeline import edited
    from .edits.settings import edits_from

    values = from_keywords(CONVERT, options, "edit")
    if not _is_in_blender(take, "Object"):
        found: list[str] = []
        clip = edited(load(take), edits_from(_resolved(values) | {"rig": rig}, load), found.append)
        _warn(found)
        return clip
    from .scene.edits import arguments, edit_action

    armature = _armature(take)
    done = edit_action.edit(armature, arguments.edits_for(armature, values))
    _warn(done.warnings)
    return done.action


def reduce(armature: Any, centimetres: float = 1.0) -> Any:
    """Assign a copy of the armature's action with few Bézier keys, and no joint further off than that. Return it."""
    from .scene.edits import reducing

    return reducing.reduce(_armature(armature), centimetres).action


@stopping.tidily()
def export(
    armature: Any,
    path: str | Path,
    *,
    engine: str | None = None,
    takes: Sequence[Any] | None = None,
    in_place: bool = False,
    fps: float | None = None,
    animation_only: bool = False,
) -> dict[str, Any]:
    """Write a character of the open file as GLB or FBX, with these actions or the one that is playing."""
    from .scene.export import game_export

    return game_export.export(_armature(armature), Path(path), engine, takes, in_place, fps, animation_only)


@takes(PHOTO)
def photo(
    source: str | Path,
    output: str | Path | None = None,
    *,
    on_progress: Callable[[Progress], None] | None = None,
    **options: Unpack[PhotoOptions],
) -> list[Body]:
    """Find the bodies in a photo or a video, and write `output` if given. The arguments are those of `kinemime photo`.

    Each body has a `clip` for `save` and `animate`, its posed `vertices`, and its `camera`.
    """
    from .engine.devices import Compute
    from .progress import finish
    from .scene.files.output import Output
    from .workflows.photo import Capture, CaptureRequest

    values = from_keywords(PHOTO, options, "photo")
    with stopping.tidily(), inputs.guarded():
        same = fields_from(PHOTO, values, CaptureRequest) | {"everyone": bool(values.get("all"))}
        capture = Capture(CaptureRequest(Path(source), compute=Compute.from_options(values), **same))
        file = None
        if output is not None:
            file = Output(Path(output), **_output(RIG, values))
            capture.check(file)
        bodies = finish(capture.run(), on_progress)
        found = capture.write(bodies, file)["warnings"] if file else capture.warnings
    _warn(found)
    return bodies


@takes(JOB_DEFAULTS)
@stopping.tidily()
def bake(
    jobs: str | Path,
    output: str | Path | None = None,
    *,
    workers: int = 1,
    shard: str | None = None,
    scheduler: str | None = None,
    force: bool = False,
    on_progress: Callable[[Progress], None] | None = None,
    **defaults: Unpack[JobOptions],
) -> dict[str, Any]:
    """Bake a job file as `kinemime batch` does, and return the report. Other arguments replace its defaults."""
    from .progress import finish
    from .workflows.batch.run import Batch

    # Any spelling that a job file takes is passed on, and a slip is answered there.
    known = {option.keyword for option in JOB_DEFAULTS.values()}
    keys = from_keywords(JOB_DEFAULTS, {key: each for key, each in defaults.items() if key in known}, "bake")
    keys |= {key: each for key, each in defaults.items() if key not in known}
    batch = Batch(Path(jobs), _path(output), keys, workers=workers, shard=shard, scheduler=scheduler, force=force)
    return finish(batch.run(), on_progress)


def version() -> str:
    import tomllib

    return tomllib.loads(Path(__file__).with_name("blender_manifest.toml").read_text("utf-8"))["version"]


def _resolved(values: dict[str, Any]) -> dict[str, Any]:
    if not any(map(_is_in_blender, values.values())):
        return values
    from .scene.edits.arguments import resolved

    return resolved(None, values)


def _output(options: Table, values: Values) -> dict[str, Any]:
    return to_keywords(options, values) | {"rig": _path(values.get("rig")), "bone_map": _path(values.get("map"))}


def _is_in_blender(thing: object, kind: str = "ID") -> bool:
    return "bpy" in sys.modules and isinstance(thing, getattr(sys.modules["bpy"].types, kind))


def _armature(thing: object) -> Any:
    from .scene.edits.arguments import armature_of

    return armature_of(thing)


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=3)  # At the line that called our function.


def _leg_length(rig: Any, armature: str | None) -> float:
    if isinstance(rig, str | Path):
        from .scene.files.sources import leg_length

        return leg_length(Path(rig), armature=armature)
    from .scene.rigs.spaces import CharacterSpace

    return CharacterSpace.of(_armature(rig)).figure.leg_length


def _path(path: str | Path | None) -> Path | None:
    return None if path is None else Path(path)


def register() -> None:
    from .addon import register

    register()


def unregister() -> None:
    from .addon import unregister

    unregister()
