"""From the names or paths that a user gives, or from none, to the files of the models to run."""

import os
from pathlib import Path

from ...errors import KinemimeError, refusal
from ...models import catalogue, store
from ...models.catalogue import DRAFT, LLAMA_ENCODERS, MINILM, SAM3D_BODY, SAM_FOLDER, STARTER, Kind, Model, size_text

Choice = str | Path | None
_KINDS = {"motion": "a motion model", "encoder": "a text encoder", "photo": "a photo model"}


def default(kind: Kind) -> Model:
    """The best motion or photo model that is installed."""
    return store.best_photo_model() if kind == "photo" else store.best_motion_model()


def motion_model(choice: Choice) -> Model | Path:
    return default("motion") if choice is None else resolve(choice, "motion")


def motion_file(choice: Choice) -> Path:
    return path_of(motion_model(choice))


def encoder(choice: Choice, kind: str) -> Model | Path:
    return best_encoder(kind) if choice is None else resolve(choice, "encoder")


def best_encoder(kind: str) -> Model:
    """For a motion model with this `text_encoder`. It may not be installed."""
    if kind == "minilm":
        return MINILM
    return next(filter(store.locate, LLAMA_ENCODERS), None) or store.fitting_encoder()


def resolve(choice: str | Path, kind: Kind) -> Model | Path:
    """A name of the catalogue comes before a file of that name."""
    option = "encoder" if kind == "encoder" else "model"
    if choice not in catalogue.MODELS:
        path = Path(os.path.expanduser(choice))
        if choice and os.path.exists(path):
            return path
        if isinstance(choice, Path) or path.suffix in (".gguf", ".safetensors") or len(path.parts) > 1:
            raise refusal(
                "{:option}: there is no {} {}. Check the path.", option, "folder" if kind == "photo" else "file", path
            )
    try:
        model = catalogue.named(str(choice))
    except KinemimeError as error:
        raise refusal("{:option}: {}", option, error.problem) from None
    if model.kind != kind:
        raise refusal("{:option}: {} is {}. Name {}.", option, model.name, _KINDS[model.kind], _KINDS[kind])
    return model


def photo_model(choice: Choice) -> Model | Path:
    """By default the best that is installed. A path is SAM 3D Body's folder, a file in it, or its two folders' home."""
    chosen = default("photo") if choice is None else resolve(choice, "photo")
    if not isinstance(chosen, Path):
        return chosen
    folder = chosen.parent if chosen.is_file() and chosen.suffix == ".gguf" else chosen
    return next((each for each in (folder, folder / SAM_FOLDER) if os.path.exists(each / SAM3D_BODY.file)), folder)


def path_of(chosen: Model | Path) -> Path:
    if isinstance(chosen, Path):
        return chosen
    if path := store.locate(chosen):
        return path
    if chosen in (STARTER, DRAFT):
        raise KinemimeError(f"The {chosen.name} model is missing from {store.BUNDLED}. Install Kinemime again.")
    command = f"download {chosen.name}" if chosen.repository else f"convert FOLDER --name {chosen.name}"
    raise KinemimeError(
        f"{chosen.title} ({size_text(chosen.size)}) is not installed. Install it in Kinemime's preferences, or run:"
        f" kinemime models {command}"
    )
