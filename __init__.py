"""Kinemime: motion from text, on any humanoid rig, inside Blender.

This is the extension's entry point and the Python API. Each function imports what it needs when it is called, so that
enabling the extension is quick, and so that the package works without `bpy` until a rig is involved.
"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import inputs, stopping
from .errors import KinemimeError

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


def generate(
    prompt: str | Sequence[str] = (),
    *,
    seconds: float | Sequence[float] | None = None,
    frames: int | Sequence[int] | None = None,
    model: str | Path | None = None,
    encoder: str | Path | None = None,
    steps: int = 20,
    seed: int = 0,
    guidance: tuple[float, float] = (2.0, 2.0),
    seeds: Sequence[int] | None = None,
    constraints: str | Path | Sequence[Constraint] | None = None,
    loop: bool = False,
    in_place: bool = False,
    redo: Clip | str | Path | None = None,
    range: tuple[int, int] | None = None,
    after: Clip | str | Path | None = None,
    cleanup: bool = True,
    embedding: Array | None = None,
    noise: Array | None = None,
    device: str = "auto",
    precision: str = "auto",
    threads: int | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    sampler: str = "ddim",
    quick: bool = False,
    speed: float | None = None,
    direction: str | float | None = None,
    parts: str | Sequence[str] | None = None,
    rig: Any = None,
    armature: str | None = None,
    **edits: Any,
) -> Clip:
    """Make a clip from a prompt, or a sequence from several. The arguments are those of `kinemime generate`.

    `edits` are its flags for stances, hands, pins and mirroring. `rig` is the armature object or the file that the
    clip is bound for: a loop's speed is then hers, and hands are shaped and pinned when the clip is put on her.
    """
    from .engine.devices import Compute
    from .jobs import flags
    from .jobs.generate import Generation
    from .progress import finish

    values = _edits(edits, flags.EDITS, "generate") | {"prompts": prompt, "seconds": seconds, "frames": frames}
    values |= {"model": model, "encoder": encoder, "embedding": embedding, "noise": noise, "no_cleanup": not cleanup}
    values |= {"steps": steps, "sampler": sampler, "quick": quick, "seed": seed, "seeds": seeds, "guidance": guidance}
    values |= {"loop": loop, "speed": speed, "direction": direction, "in_place": in_place, "rig": rig}
    values |= {"constraints": constraints, "redo": redo, "range": range, "parts": parts, "after": after}
    leg_length = _leg_length(rig, armature) if speed and rig else None
    request = flags.request_from(values, load, compute=Compute(device, precision, threads), leg_length=leg_length)
    generation = Generation(request)
    clip = finish(generation.run(), on_progress)
    _warn(generation.warnings)
    return clip


def clean_up(clip: Clip, constraints: str | Path | Sequence[Constraint] = ()) -> Clip:
    """Plant the feet of a clip on a model's skeleton, and bend it onto its constraints, as `generate` does."""
    from .jobs.generate.given_constraints import cleaned

    return cleaned(clip, Path(constraints) if isinstance(constraints, str) else constraints)


def encode(
    prompt: str,
    *,
    encoder: str | Path | None = None,
    chat_header: bool = True,
    device: str = "auto",
    precision: str = "auto",
    threads: int | None = None,
) -> Array:
    """Return a prompt's text embedding, which `generate` takes as `embedding`."""
    from .engine.devices import Compute
    from .jobs.generate.encode import encoding
    from .progress import finish

    return finish(encoding(prompt, encoder, Compute(device, precision, threads), chat_header).run())[0]


def load(source: Any, *, animation: str | None = None, armature: str | None = None) -> Clip:
    """Read a clip from any file that `kinemime convert` reads, or from an action or a character of the open file.

    `animation` and `armature` each pick one of a file that has several.
    """
    from .motion.clip import Clip
    from .scene.files.sources import load_clip

    if isinstance(source, Clip):
        return source
    if _is_in_blender(source):
        from .operators.arguments import clip_of

        return clip_of(source)
    found: list[str] = []
    clip = load_clip(Path(source), found.append, animation, armature)
    _warn(found)
    return clip


@stopping.tidily()
@inputs.guarded()
def save(
    clip: Clip | str | Path | Mapping[str, Clip | str | Path],
    path: str | Path,
    *,
    rig: str | Path | None = None,
    bone_map: str | Path | None = None,
    armature: str | None = None,
    in_place: bool = False,
    reduce: float | None = None,
    engine: str | None = None,
    fps: float | None = None,
    keep_animations: bool = False,
    animation_only: bool = False,
) -> dict[str, Any]:
    """Write a clip, or several by name, in the format that the path's ending names, and return the report."""
    from .scene.files.output import NamedClip, Output

    output = Output(
        Path(path),
        rig=_path(rig),
        bone_map=_path(bone_map),
        armature=armature,
        in_place=in_place,
        reduce=reduce,
        engine=engine,
        fps=fps,
        keep_animations=keep_animations,
        animation_only=animation_only,
    )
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


def edit(take: Any, *, rig: Any = None, **edits: Any) -> Any:
    """Return an edited copy of a clip. The arguments are those of `kinemime convert`, and `rig` is as for `generate`.

    Given an armature object, assign an edited copy of her action and return that. Ranges then count the scene's
    frames. For both, a stance, layer or hand shape may be an action, and a pin's target an object.
    """
    from .edits.pipeline import edited
    from .jobs import flags

    if not _is_in_blender(take, "Object"):
        found: list[str] = []
        values = _edits(edits, flags.CONVERT, "edit") | {"rig": rig}
        clip = edited(load(take), flags.edits_from(values, load), found.append)
        _warn(found)
        return clip
    from .operators import arguments
    from .scene.edits import edit_action

    armature = _armature(take)
    done = edit_action.edit(armature, arguments.edits_for(armature, _known(edits, flags.CONVERT, "edit")))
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


def photo(
    source: str | Path,
    output: str | Path | None = None,
    *,
    model: str | Path | None = None,
    box: Sequence[float] | None = None,
    person: int | None = None,
    all: bool = False,
    lens: float | None = None,
    level: bool = True,
    range: tuple[int, int] | None = None,
    step: int = 1,
    fps: float = 30.0,
    rig: str | Path | None = None,
    bone_map: str | Path | None = None,
    armature: str | None = None,
    in_place: bool = False,
    device: str = "auto",
    precision: str = "auto",
    threads: int | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> list[Body]:
    """Find the bodies in a photo or a video, and write `output` if given. The arguments are those of `kinemime photo`.

    Each body has a `clip` for `save` and `animate`, its posed `vertices`, and its `camera`.
    """
    from .engine.devices import Compute
    from .progress import finish
    from .scene.files.output import Output
    from .workflows.photo import Capture, CaptureRequest

    with stopping.tidily(), inputs.guarded():
        capture = Capture(
            CaptureRequest(
                Path(source),
                model=model,
                box=box,
                person=person,
                everyone=all,
                lens=lens,
                level=level,
                range=range,
                step=step,
                fps=fps,
                compute=Compute(device, precision, threads),
            )
        )
        file = None
        if output is not None:
            file = Output(Path(output), rig=_path(rig), bone_map=_path(bone_map), armature=armature, in_place=in_place)
            capture.check(file)
        bodies = finish(capture.run(), on_progress)
        found = capture.write(bodies, file)["warnings"] if file else capture.warnings
    _warn(found)
    return bodies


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
    **defaults: Any,
) -> dict[str, Any]:
    """Bake a job file as `kinemime batch` does, and return the report. Other arguments replace its defaults."""
    from .progress import finish
    from .workflows.batch.run import Batch

    batch = Batch(Path(jobs), _path(output), defaults, workers=workers, shard=shard, scheduler=scheduler, force=force)
    return finish(batch.run(), on_progress)


def version() -> str:
    import tomllib

    return tomllib.loads(Path(__file__).with_name("blender_manifest.toml").read_text("utf-8"))["version"]


def _known(arguments: dict[str, Any], names: Collection[str], function: str) -> dict[str, Any]:
    for name in arguments.keys() - names:
        raise TypeError(f"{function}() got an unexpected keyword argument {name!r}")
    return arguments


def _edits(arguments: dict[str, Any], names: Collection[str], function: str) -> dict[str, Any]:
    if not any(map(_is_in_blender, _known(arguments, names, function).values())):
        return arguments
    from .operators.arguments import resolved

    return resolved(None, arguments)


def _is_in_blender(thing: object, kind: str = "ID") -> bool:
    return "bpy" in sys.modules and isinstance(thing, getattr(sys.modules["bpy"].types, kind))


def _armature(thing: object) -> Any:
    from .operators.arguments import armature_of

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
