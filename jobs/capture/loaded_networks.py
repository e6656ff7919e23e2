"""Keeps the photo networks loaded for the next picture, and chooses their precision."""

from collections.abc import Hashable
from functools import lru_cache
from pathlib import Path

from ...bodies.capture.world.features import INPUTS, OUTPUTS
from ...engine import self_check
from ...engine.devices import Compute
from ...engine.mediapipe.draft import Draft, load_draft
from ...engine.mediapipe.face import FaceNetworks, load_face
from ...engine.mediapipe.hands import HandNetworks, load_hands
from ...engine.sam3d import precision_check
from ...engine.sam3d.crop import SIZE, Intrinsics
from ...engine.sam3d.loading import BodyModel, load_body_model
from ...engine.sam3d.network import Estimator
from ...engine.world.network import WorldNetwork, load_world
from ...errors import KinemimeError
from ...models import store
from ...models.catalogue import DRAFT, SAM3D_BODY, Model
from ...progress import Job, Progress
from ..models import choose


@lru_cache(1)
def draft() -> Draft:
    return load_draft(choose.path_of(DRAFT))


@lru_cache(1)
def hands() -> HandNetworks:
    return load_hands(store.HANDS)


@lru_cache(1)
def face() -> FaceNetworks:
    return load_face(store.FACE)


@lru_cache(1)
def world() -> WorldNetwork:
    return load_world(store.WORLD, INPUTS, OUTPUTS)


@lru_cache(1)
def _model(folder: Path, stamp: Hashable) -> BodyModel:
    return load_body_model(folder, store.companions(SAM3D_BODY, folder))


@lru_cache(1)
def _estimators(model: BodyModel, compute: Compute) -> list[Estimator]:
    """Empty until the precision is chosen."""
    return []


def estimator(folder: Path, compute: Compute) -> Job[Estimator]:
    """With the precision `auto`, a model's first use measures whether `fast` is accurate enough."""
    yield Progress("Loading SAM 3D Body", 0, 0)
    model = _model(folder.absolute(), store.stamp(folder, "*.gguf"))  # Results may be written beside it.
    if kept := _estimators(model, compute):
        return kept[0]
    chosen = Estimator(model, compute.backend(compute.precision != "exact", model.backbone.gigaflop))
    if compute.precision == "auto" and chosen.backend.fast:
        exact, folders = compute.backend(False, model.backbone.gigaflop), store.self_check_folders()
        measure = precision_check.measure_drift(model, exact, chosen)
        drift = yield from self_check.remembered(model.fingerprint, model.name, chosen.backend, folders, measure)
        if not drift <= precision_check.LIMIT_MM:
            chosen = Estimator(model, exact)
    kept.append(chosen)
    return chosen


def probe(model: Model, path: Path, compute: Compute) -> Job[str]:
    """Run a photo model on a drawn figure, and say how that went."""
    image = precision_check.drawn_person()
    if model is DRAFT:
        if not (people := draft().people(image)):
            raise KinemimeError(f"{path} finds nobody in a drawn figure. Install Kinemime again.")
        return f"finds a drawn figure, with a score of {people[0].score:.2f}"
    ready = yield from estimator(path, compute)
    estimate = ready.estimate((yield from ready.look(image, precision_check.BOX, Intrinsics.of(SIZE, SIZE))))
    height = estimate.vertices[:, 1].max() - estimate.vertices[:, 1].min()
    return f"runs {'fast' if ready.backend.fast else 'exact'} on {ready.backend.name}; a drawn figure is {height:.2f} m"


def free() -> None:
    """A job that is running keeps what it uses until it ends."""
    for cache in (draft, hands, face, world, _model, _estimators):
        cache.cache_clear()
