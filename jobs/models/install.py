"""Getting models into the store, and checking those that are there."""

import fnmatch
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from ...engine.families import convert_checkpoint, load_motion_model
from ...engine.mediapipe.draft import load_draft
from ...engine.sam3d.loading import load_body_model
from ...engine.text.encoders import load_encoder
from ...engine.weights.tensors import unreadable
from ...errors import KinemimeError, refusal
from ...files import check_writable, sweep, written_whole
from ...models import minilm, store
from ...models.catalogue import CHECKPOINT_SHA256, DRAFT, LLAMA_ENCODERS, MODELS, STARTER, Model, size_text
from ...models.download import Repository, sha256_of
from ...progress import Job, Progress
from . import choose

T = TypeVar("T")
_DEEPEST_SEARCH = 7  # From a Hugging Face home down to a file of the split bundle.


def open_strictly(model: Model, path: Path, companions: Iterable[Path] = ()) -> None:
    """Refuse a file that the engine could not run, or that is plainly another model, with another licence."""
    if model.kind == "encoder":
        load_encoder(path)
    elif model is DRAFT:
        load_draft(path)
    elif model.kind == "photo":
        load_body_model(path, companions)
    elif not model.is_for(skeleton := load_motion_model(path).skeleton.name):
        raise KinemimeError(f"{path} is a model for {skeleton}, so it is not {model.title}. Restore its original name.")


def download(model: Model) -> Job[Path]:
    """Install a model, going on from where an earlier try stopped. It counts as installed only once it is whole."""
    if installed := store.locate(model):
        return installed
    if model in (STARTER, DRAFT):
        return choose.path_of(model)
    if not model.repository:
        raise KinemimeError(
            f"{model.title} cannot be downloaded from here. Get NVIDIA's checkpoint with your own account, then"
            f" convert it: kinemime models convert FOLDER --name {model.name}"
        )
    return (yield from _alone(model, _download(model, Repository(model))))


def _alone(model: Model, job: Job[T]) -> Job[T]:
    """Run a job that changes the model's folder, after any other program that is changing it."""
    while True:
        with store.claimed(model) as is_ours:
            if is_ours:
                sweep(
                    store.folder(model) / name for name in (model.file, "installed.json")
                )  # Left by a killed process.
                return (yield from job)
        yield Progress(f"Waiting for another program to install {model.name}", 0, 0)
        time.sleep(0.2)


def _download(model: Model, repository: Repository) -> Job[Path]:
    if installed := store.locate(model):  # By the program that we waited for.
        return installed
    _check_room(model)
    target, staging = store.folder(model) / model.file, store.downloads_folder(model)
    check_writable(target)
    try:
        hashes = {}
        for file in (yield from repository.files()):
            name = file.path if model.converted else Path(file.path).name
            hashes[name] = yield from repository.fetch(file, staging / name)
        if model.converted:
            yield from _convert_into_store(model, staging)
        else:
            open_strictly(model, model.entry(staging / model.file))
            store.write_record(model, store.Record(hashes))
            # The file that marks it installed is last.
            for name in sorted(hashes, key=lambda name: name == model.file):
                (staging / name).replace(target.with_name(name))
        shutil.rmtree(staging)
    except OSError as error:
        raise KinemimeError(f"Cannot write to {staging}: {error.strerror}. Make room, then download again.") from error
    return model.entry(target)


def _check_room(model: Model) -> None:
    needed = sum(file.size for file in model.downloads) + model.size * model.converted - store.partial_bytes(model)
    if needed > (free := store.free_bytes()):
        smaller = [other.name for other in LLAMA_ENCODERS if model in LLAMA_ENCODERS and other.size < free]
        raise KinemimeError(
            f"{model.name} needs {size_text(needed)}, and the disk of {store.home()} has {size_text(free)} free."
            " Make room, or set KINEMIME_HOME to a folder on another disk."
            + (f" These smaller encoders would fit: {', '.join(smaller)}." if smaller else "")
        )


def _convert_into_store(model: Model, source: Path) -> Job[Path]:
    target = store.folder(model) / model.file
    with written_whole(target) as temp_path:
        if model.kind == "encoder":
            minilm.convert(source, temp_path)
        else:
            yield from convert_checkpoint(source, temp_path, model.title)
        digest = yield from sha256_of(temp_path, f"Checking {model.file}")
        store.write_record(model, store.Record({model.file: digest}))
    return target


def convert_to_file(checkpoint: Path, target: Path) -> Job[Path]:
    with written_whole(target) as temp_path:
        yield from convert_checkpoint(checkpoint, temp_path)
    return target


def convert(checkpoint: Path, model: Model | None = None) -> Job[Model]:
    """Install NVIDIA's checkpoint under a name, by default the one that its folder or its skeleton suggests."""
    skeleton = load_motion_model(checkpoint).skeleton.name
    fitting = [m for m in MODELS.values() if m.release and m.is_for(skeleton)]
    named = [m for m in fitting if m.release.lower() in str(checkpoint.absolute()).lower()] or fitting
    if model is None and len(named) == 1:
        model = named[0]
    if model not in fitting or model is None:
        raise refusal("Say which model {} is, with {--name}: {}.", checkpoint, " or ".join(m.name for m in fitting))
    yield from _alone(model, _convert_new(model, checkpoint))
    return model


def _convert_new(model: Model, checkpoint: Path) -> Job[None]:
    if installed := store.locate(model):
        raise KinemimeError(f"{model.name} is installed already, as {installed}. Remove it first.")
    yield from _convert_into_store(model, checkpoint)


def verify(model: Model) -> Job[str]:
    """Check an installed model's structure, and its hashes where they are known. Returns what was checked."""
    path = store.locate(model)
    if path is None:
        raise KinemimeError(f"The model {model.name} is not installed, so there is nothing to verify.")
    companions = store.companions(model, path)
    open_strictly(model, path, companions)
    pinned = {Path(file.path).name: file.sha256 for file in model.downloads if file.sha256}
    if model.name in CHECKPOINT_SHA256:
        pinned["model.safetensors"] = CHECKPOINT_SHA256[model.name]
    known = pinned | store.read_record(model).sha256
    main = path / model.file if model.companions else path
    files = [main.with_name("tokenizer.gguf"), *companions, main]
    hashed = [file for file in files if file.name in known and file.is_file()]
    for file in hashed:
        try:
            found = yield from sha256_of(file, f"Checking {file.name}")
        except OSError as error:
            raise unreadable(file, error) from error
        if found != known[file.name]:
            raise KinemimeError(f"{file} is damaged: its SHA-256 differs. Remove {model.name} and install it again.")
    return "structure and SHA-256" if main in hashed else "structure only, since no SHA-256 is known for this file"


def use_existing(*places: Path) -> Job[tuple[list[Model], list[str]]]:
    """Use the published files in folders or a Hugging Face cache in place. Also returns why any was skipped."""
    if absent := [place for place in places if not os.path.exists(place)]:
        raise KinemimeError(f"There is no {absent[0]}. Give the folder that holds the models.")
    seen = []
    for place in places:
        for folder, names in _folders(place.absolute()):
            yield Progress(f"Looking in {folder.name}", 0, 0)
            seen += [folder / name for name in names if name.endswith((".gguf", ".safetensors"))]
    found: dict[Model, store.Record] = {}
    faults = []
    for path in seen:
        if (model := _recognise(path)) and model not in found:
            yield Progress(f"Checking {path.name}", 0, 0)
            try:
                found[model] = _own_copy(model, path, seen)
            except KinemimeError as error:
                faults.append(str(error))
    if faults and not found:
        raise KinemimeError(faults[0])
    if not found:
        raise refusal(
            "There is no model in {} under its published name. Choose another folder, such as its parent, or give a "
            "file with {--model}.",
            " or ".join(map(str, places)),
        )
    for model, record in found.items():
        if store.locate(model) is None:
            with store.claimed(model) as is_ours:
                if not is_ours:
                    raise KinemimeError(f"Another program is installing {model.name}. Wait for it, or cancel it.")
                store.write_record(model, record)
    return list(found), faults


def _own_copy(model: Model, path: Path, seen: list[Path]) -> store.Record:
    """A companion that is not in its usual place is taken from the nearest folder that has it."""
    others = []
    for usual in store.companions(model, path.parent):
        copies = [usual] if os.path.exists(usual) else [each for each in seen if each.name == usual.name]
        if not copies:
            raise KinemimeError(
                f"{path.parent} lacks {usual.name}. Choose a folder that has all of {model.title}'s files somewhere in"
                " it, under their published names."
            )
        others.append(max(copies, key=lambda copy: len({*copy.parents} & {*path.parents})))
    open_strictly(model, model.entry(path), others)
    return store.Record(elsewhere=str(path), apart={o.name: str(o) for o in others if o.parent != path.parent})


def _folders(place: Path) -> Iterator[tuple[Path, list[str]]]:
    if place.is_file():
        yield place.parent, [place.name]
    for folder, inner, names in os.walk(place):
        if len(Path(folder).parts) - len(place.parts) >= _DEEPEST_SEARCH:
            inner.clear()
        inner[:] = sorted(name for name in inner if name != "downloading")
        yield Path(folder), sorted(names)


def _recognise(path: Path) -> Model | None:
    if path.name == "embedding.gguf" and path.with_name("final-norm.gguf").exists():
        return MODELS["llama-bf16"]
    for model in MODELS.values():
        is_checkpoint = model.release and fnmatch.fnmatch(str(path), f"*Kimodo-{model.release}*model.safetensors")
        if path.name == model.file or is_checkpoint:
            return model
    return None
