"""From the names or paths that a user gives, or from none, to the files of a motion model and its text encoder."""

import os
from pathlib import Path

from ..errors import KinemimeError
from ..models import catalogue, store
from ..models.catalogue import LLAMA_ENCODERS, MINILM, STARTER, Kind, Model, size_text

Choice = str | Path | None
MINILM_WIDTH = 384
_KINDS = {"motion": "a motion model", "encoder": "a text encoder"}


def best_encoder(width: int) -> Model:
    """For a motion model that takes embeddings of this width. It may not be installed."""
    return MINILM if width == MINILM_WIDTH else next(filter(store.locate, LLAMA_ENCODERS), LLAMA_ENCODERS[0])


def resolve(choice: str | Path, kind: Kind) -> Model | Path:
    """A name of the catalogue comes before a file of that name."""
    option = "--model" if kind == "motion" else "--encoder"
    if choice not in catalogue.MODELS:
        path = Path(os.path.expanduser(choice))
        if choice and os.path.exists(path):
            return path
        if isinstance(choice, Path) or path.suffix in (".gguf", ".safetensors") or len(path.parts) > 1:
            raise KinemimeError(f"{option}: there is no file {path}. Check the path.")
    try:
        model = catalogue.named(str(choice))
    except KinemimeError as error:
        raise KinemimeError(f"{option}: {error}") from None
    if model.kind != kind:
        raise KinemimeError(f"{option}: {model.name} is {_KINDS[model.kind]}. Name {_KINDS[kind]}.")
    return model


def path_of(chosen: Model | Path) -> Path:
    if isinstance(chosen, Path):
        return chosen
    if path := store.locate(chosen):
        return path
    if chosen is STARTER:
        raise KinemimeError(f"The starter model is missing from {store.BUNDLED}. Install Kinemime again.")
    command = f"download {chosen.name}" if chosen.repository else f"convert FOLDER --name {chosen.name}"
    raise KinemimeError(
        f"{chosen.title} ({size_text(chosen.size)}) is not installed. Install it in Kinemime's preferences, or run:"
        f" kinemime models {command}"
    )
