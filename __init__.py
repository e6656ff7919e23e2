"""Kinemime: motion from text, on any humanoid rig, inside Blender.

This is the extension's entry point and the Python API. Each function imports what it needs when it is called, so that
enabling the extension is quick, and so that the package works without `bpy` until a rig is involved.
"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from . import inputs, stopping
from .errors import KinemimeError
from .options import (
    BODY,
    COMPUTE,
    CONVERT,
    GENERATE,
    JOB_DEFAULTS,
    LIVE,
    OUTPUT,
    PHOTO,
    RIG,
    RIGGING,
    BodyOptions,
    ComputeOptions,
    ConvertOptions,
    GenerateOptions,
    JobOptions,
    LiveOptions,
    OutputOptions,
    PhotoOptions,
    RiggingOptions,
    from_keywords,
    listed,
    takes,
)

if TYPE_CHECKING:
    from .bodies.person import Body
    from .motion.clip import Clip
    from .motion.constraints import Constraint
    from .motion.rotations import Array
    from .progress import Progress
    from .retarget.placing import RootMotion
    from .scene.files.output import NamedClip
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
    "body",
    "clean_up",
    "edit",
    "encode",
    "export",
    "generate",
    "live",
    "load",
    "photo",
    "reduce",
    "rig",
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

    `rig` is the armature object or the file that will play the clip. A loop's speed is then that character's, and
    hands are shaped and pinned when the clip is put on it.
    """
    from .workflows.base import ToCaller
    from .workflows.generate import Generate

    values = _resolved(from_keywords(GENERATE, options, "generate")) | {"prompt": prompt, "rig": rig}
    said: list[str] = []
    if _is_in_blender(rig):
        values["rig"] = _character(rig, said)
    to = ToCaller(values["rig"], armature)
    result = Generate(values, to).complete(on_progress)
    _warn(said + result.warnings)
    clip: Clip = result.made[0]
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
    from .jobs.generate.encode import encoding
    from .progress import finish

    return finish(encoding(prompt, encoder, from_keywords(COMPUTE, options, "encode"), chat_header).run())[0]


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
    from .workflows.retarget import Retarget
    from .workflows.to_file import ToFile

    to = ToFile.from_options(path, from_keywords(OUTPUT, options, "save"))
    sources = [_source(each, name) for name, each in clip.items()] if isinstance(clip, Mapping) else [_source(clip)]
    workflow = Retarget(sources, {}, to)
    report = workflow.complete().report
    _warn(workflow.warnings)  # Those from reading. The report has the others.
    return report


def animate(
    armature: Any, clip: Clip | str | Path, *, root_motion: RootMotion = "hips", name: str | None = None
) -> Any:
    """Put a clip on an armature of the open Blender file, and return the new action. A bare mesh is rigged first."""
    from .scene.files.paths import absolute
    from .workflows.retarget import Retarget
    from .workflows.to_character import ToCharacter

    source = _source(absolute(clip) if isinstance(clip, str | Path) else clip)
    said: list[str] = []
    if _armature(armature).type == "MESH":  # A bad clip must not leave it rigged.
        source = _source(load(source.clip))
    result = Retarget([source], {}, ToCharacter(_character(armature, said), root_motion, name=name)).complete()
    _warn(said + result.warnings)
    return result.made[0]


@takes(CONVERT)
def edit(take: Any, *, rig: Any = None, **options: Unpack[ConvertOptions]) -> Any:
    """Return an edited copy of a clip. The arguments are those of `kinemime convert`, and `rig` is as for `generate`.

    Given an armature object, assign an edited copy of its action and return that. Ranges then count the scene's
    frames. For both, a stance, a layer, a hand shape and what is appended may be actions, and a pin's target an object.
    """
    values = from_keywords(CONVERT, options, "edit")
    if _is_in_blender(take, "Object"):
        from .workflows.edit import EditAction
        from .workflows.to_character import ToCharacter

        result = EditAction(values, ToCharacter(_armature(take))).complete()
    else:
        from .workflows.base import ToCaller
        from .workflows.retarget import Retarget

        result = Retarget([_source(take)], _resolved(values) | {"rig": rig}, ToCaller()).complete()
    _warn(result.warnings)
    return result.made[0]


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

    Each body has a `clip` for `save` and `animate`, its posed `vertices`, and its `camera`. A video gives one for
    each person in each shot, and `clip.origin.settings` has its "first_frame" and its "doubts".
    """
    from .workflows.base import ToCaller
    from .workflows.photo import Photo
    from .workflows.to_file import ToFile

    values = from_keywords(PHOTO, options, "photo")
    to = ToCaller() if output is None else ToFile.from_options(output, values, RIG)
    with stopping.tidily(), inputs.guarded():
        result = Photo(Path(source), values, to).complete(on_progress)
    _warn(result.warnings)
    return result.made


@takes(LIVE)
def live(*, on_page: Callable[[str], object] | None = None, **options: Unpack[LiveOptions]) -> Clip:
    """Open the camera's page, and wait until a take is recorded there. The options are those of `kinemime live`.

    `on_page` is given the page's address.
    """
    from .workflows.base import ToCaller
    from .workflows.live import Live

    workflow = Live(from_keywords(LIVE, options, "live"), ToCaller())
    workflow.on_page = on_page
    result = workflow.complete()
    _warn(result.warnings)
    return result.made[0]


@takes(BODY)
@stopping.tidily()
def body(output: str | Path | None = None, **options: Unpack[BodyOptions]) -> Any:
    """Make a rigged human. The options are those of `kinemime body`.

    With `output`, write that file and return the report. Without, add the human to the open Blender file, and return
    its armature object.
    """
    from .workflows.body import AddHuman

    values = from_keywords(BODY, options, "body")
    if output is None:
        from .workflows.to_character import ToCharacter

        result = AddHuman(values, ToCharacter(None)).complete()
    else:
        from .workflows.to_file import ToFile

        result = AddHuman(values, ToFile.from_options(output, {})).complete()
    _warn(result.warnings)
    return result.made[0] if output is None else result.report


@takes(RIGGING)
@stopping.tidily()
def rig(mesh: Any, output: str | Path | None = None, **options: Unpack[RiggingOptions]) -> Any:
    """Give a humanoid mesh a skeleton and weights. The options are those of `kinemime rig`.

    Given a file, write `output` and return the report. Given a mesh object of the open Blender file, its name or a
    list of them, rig it where it is, and return the armature object.
    """
    values = from_keywords(RIGGING, options, "rig")
    if output is None:
        rigged = _rigged(mesh, values)
        _warn(rigged.warnings)
        return rigged.armature
    if not isinstance(mesh, str | PathLike):
        raise KinemimeError("An output is for a mesh in a file. Rig the object without one, then use kinemime.export.")
    from .workflows.rig import RigFile

    with inputs.guarded():
        report = RigFile(Path(mesh), values).write(Path(output))
    _warn(report["warnings"])
    return report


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

    # Any spelling that a job file takes is passed on, and a misspelt key is reported there.
    known = {option.keyword for option in JOB_DEFAULTS.values()}
    keys = from_keywords(JOB_DEFAULTS, {key: each for key, each in defaults.items() if key in known}, "bake")
    keys |= {key: each for key, each in defaults.items() if key not in known}
    folder = None if output is None else Path(output)
    batch = Batch(Path(jobs), folder, keys, workers=workers, shard=shard, scheduler=scheduler, force=force)
    return finish(batch.run(), on_progress)


def version() -> str:
    import tomllib

    return tomllib.loads(Path(__file__).with_name("blender_manifest.toml").read_text("utf-8"))["version"]


def _resolved(values: dict[str, Any]) -> dict[str, Any]:
    if not any(map(_is_in_blender, (*values.values(), *listed(values.get("append"))))):
        return values
    from .scene.edits.arguments import resolved

    return resolved(None, values)


def _source(thing: Any, name: str | None = None) -> NamedClip:
    from .scene.files.output import NamedClip

    return NamedClip(name, Path(thing) if isinstance(thing, str | PathLike) else load(thing))


def _is_in_blender(thing: object, kind: str = "ID") -> bool:
    return "bpy" in sys.modules and isinstance(thing, getattr(sys.modules["bpy"].types, kind))


def _armature(thing: object) -> Any:
    from .scene.edits.arguments import armature_of

    return armature_of(thing)


def _rigged(meshes: Any, values: dict[str, Any]) -> Any:
    from .scene.rigging import gathering
    from .workflows.rig_objects import RigObjects

    return RigObjects(gathering.around(gathering.named(meshes)), values).complete()


def _character(thing: object, said: list[str]) -> Any:
    """The armature that is to be animated. A bare mesh is rigged."""
    if (found := _armature(thing)).type != "MESH":
        return found
    rigged = _rigged(found, {})
    said += [rigged.announcement, *rigged.warnings]
    return rigged.armature


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=3)  # At the line that called our function.


def register() -> None:
    from .addon import register

    register()


def unregister() -> None:
    from .addon import unregister

    unregister()
