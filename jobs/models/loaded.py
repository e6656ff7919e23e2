"""Keeps the last motion model and text encoder ready for the next prompt."""

from collections.abc import Hashable
from functools import lru_cache
from pathlib import Path

from ...engine.devices import Compute
from ...engine.families import MotionModel, MotionSampler, load_motion_model
from ...engine.text.encoders import TextEncoder, load_encoder
from ...errors import concerning
from ...models import store


@lru_cache(1)
def _motion_model(path: Path, stamp: Hashable) -> MotionModel:
    return load_motion_model(path)


@lru_cache(1)
def _encoder(path: Path, stamp: Hashable) -> TextEncoder:
    return load_encoder(path)


@concerning("model")
def motion_model(path: Path) -> MotionModel:
    return _motion_model(path.absolute(), store.stamp(path))


def encoder(path: Path) -> TextEncoder:
    return _encoder(path.absolute(), store.stamp(path))


@lru_cache(1)
def _sampler(model: MotionModel, compute: Compute, fast: bool, backend: str) -> MotionSampler:
    return model.prepare(compute.backend(fast, model.gigaflop))


def sampler(model: MotionModel, compute: Compute, fast: bool) -> MotionSampler:
    backend = compute.backend(fast, model.gigaflop).name
    if _sampler(model, compute, fast, backend).backend.name != backend:
        _sampler.cache_clear()  # It fell back to the CPU. The video memory that it lacked may be free now.
    return _sampler(model, compute, fast, backend)


def free() -> None:
    """A job that is running keeps what it uses until it ends."""
    from ..capture import detection, loaded_networks, sam_estimator  # Slow to import, and generating needs none.

    for cache in (_motion_model, _encoder, _sampler):
        cache.cache_clear()
    for module in (loaded_networks, detection, sam_estimator):
        module.free()
