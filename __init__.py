"""Kinemime: motion from text, on any humanoid rig, inside Blender.

This is the extension's entry point and the Python API. Each function imports what it needs when it is called, so that
enabling the extension is quick, and so that the package works without `bpy` until a rig is involved.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .errors import KinemimeError

if TYPE_CHECKING:
    from .motion.clip import Clip
    from .motion.constraints import Constraint
    from .motion.rotations import Array
    from .progress import Progress
    from .retarget.placing import RootMotion

__all__ = ["KinemimeError", "animate", "clean_up", "encode", "generate", "load", "save", "version"]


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
) -> Clip:
    """Make a clip from a prompt, or a sequence from several. The arguments are those of `kinemime generate`."""
    import warnings

    import numpy as np

    from .engine.devices import Compute
    from .engine.sampler import Guidance
    from .jobs.generate import Generation, Request
    from .progress import finish

    request = Request(
        prompts=[prompt] if isinstance(prompt, str) else prompt,
        seconds=None if seconds is None else np.atleast_1d(seconds).tolist(),
        frames=None if frames is None else np.atleast_1d(frames).tolist(),
        model=model,
        encoder=encoder,
        steps=int(steps),
        seed=int(seed),
        guidance=Guidance(*map(float, guidance)),
        seeds=None if seeds is None else [int(each) for each in seeds],
        constraints=Path(constraints) if isinstance(constraints, str) else constraints,
        loop=loop,
        in_place=in_place,
        redo=load(redo) if isinstance(redo, str | Path) else redo,
        range=None if range is None else (int(range[0]), int(range[1])),
        after=load(after) if isinstance(after, str | Path) else after,
        cleanup=cleanup,
        embedding=embedding,
        noise=noise,
        compute=Compute(device, precision, threads),
    )
    generation = Generation(request)
    clip = finish(generation.run(), on_progress)
    for warning in generation.warnings:
        warnings.warn(warning, stacklevel=2)
    return clip


def clean_up(clip: Clip, constraints: str | Path | Sequence[Constraint] = ()) -> Clip:
    """Plant the feet of a clip on a model's skeleton, and bend it onto its constraints, as `generate` does."""
    from .jobs.direction import cleaned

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
    from .jobs.encode import encoding
    from .progress import finish

    return finish(encoding(prompt, encoder, Compute(device, precision, threads), chat_header).run())[0]


def load(path: str | Path) -> Clip:
    """Read a clip from any file that `kinemime convert` reads."""
    import warnings

    from .scene.sources import load_clip

    return load_clip(Path(path), lambda warning: warnings.warn(warning, stacklevel=4))


def save(
    clip: Clip,
    path: str | Path,
    *,
    rig: str | Path | None = None,
    bone_map: str | Path | None = None,
    in_place: bool = False,
) -> dict[str, Any]:
    """Write a clip in the format that the path's ending names, on a rig or the mannequin, and return the report."""
    from .scene.output import Output

    return Output(Path(path), rig=_path(rig), bone_map=_path(bone_map), in_place=in_place).write(clip)


def animate(armature: Any, clip: Clip, *, root_motion: RootMotion = "hips") -> Any:
    """Put a clip on an armature object of the open Blender file, and return the new action."""
    from .scene import cycles

    return cycles.play(armature, clip, root_motion).action


def version() -> str:
    import tomllib

    return tomllib.loads(Path(__file__).with_name("blender_manifest.toml").read_text("utf-8"))["version"]


def _path(path: str | Path | None) -> Path | None:
    return None if path is None else Path(path)


def register() -> None:
    from .addon import register

    register()


def unregister() -> None:
    from .addon import unregister

    unregister()
