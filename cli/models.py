"""List, download, verify, convert and remove models.

models list
models download NAME ...          Kimodo needs an encoder too: models download soma-rp llama-q8_0
models verify [NAME ...]          by default all that are installed
models convert CHECKPOINT         NVIDIA's folder; into the store, or into a file with -o
models use FOLDER ...             files that you already have, also in a Hugging Face cache
models remove NAME ...
"""

import argparse
import sys
from pathlib import Path
from typing import Any

from ..errors import KinemimeError
from ..jobs.models import install
from ..models import store
from ..models.catalogue import LLAMA_ENCODERS, MODELS, Model, named, size_text
from .common import check_ending, with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("action", choices=["list", "download", "verify", "convert", "use", "remove"])
    parser.add_argument("targets", nargs="*", metavar="NAME|PATH")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE.gguf", help="where `convert` writes")
    parser.add_argument("--name", help="the model that `convert` installs, if its folder does not tell")


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    action, targets = arguments.action, arguments.targets
    if action != "convert" and (arguments.output or arguments.name):
        raise KinemimeError("-o and --name are for `models convert` only.")
    if action == "convert":
        if len(targets) != 1:
            raise KinemimeError("`models convert` takes one path. See: kinemime models --help")
        return _convert(Path(targets[0]), arguments)
    if action == "use":
        if not targets:
            raise KinemimeError("`models use` takes one path or more. See: kinemime models --help")
        return _use(list(map(Path, targets)))

    models = [named(name) for name in targets]
    if action == "list":
        return _report(models or list(MODELS.values()))
    if action == "verify":
        models = models or list(filter(store.locate, MODELS.values()))
        return _report(models, [f"{m.name} is whole ({with_progress(install.verify(m))})." for m in models])
    if not models:
        raise KinemimeError(f"Name the model to {action}. See: kinemime models list")
    for model in models:
        if action == "remove":
            store.remove(model)
        elif not store.locate(model):
            print(f"{model.title}, {size_text(model.size)}, under the {model.licence.name}", file=sys.stderr)
            if model.licence.terms:
                print(f"{model.licence.terms}\nThe licences are at {model.page}", file=sys.stderr)
            with_progress(install.download(model))
    return _report(models, [f"{model.name} is {store.state(model)}." for model in models])


def _convert(checkpoint: Path, arguments: argparse.Namespace) -> dict[str, Any]:
    if arguments.output:
        check_ending(arguments.output, ".gguf")
        path = with_progress(install.convert_to_file(checkpoint, arguments.output))
        return {"output": str(path), "done": [f"Wrote {path}"]}
    model = with_progress(install.convert(checkpoint, named(arguments.name) if arguments.name else None))
    return _report([model], [f"{model.name} is installed."])


def _use(places: list[Path]) -> dict[str, Any]:
    models, faults = with_progress(install.use_existing(*places))
    report = _report(models, [f"{model.name} is {store.locate(model)}" for model in models])
    return report | {"warnings": faults + report["warnings"]}


def _report(models: list[Model], done: list[str] | None = None) -> dict[str, Any]:
    rows = [
        {
            "name": model.name,
            "kind": model.kind,
            "about": model.about,
            "skeleton": model.skeleton or None,
            "bytes": model.size,
            "licence": model.licence.name,
            "commercial_use": model.licence.commercial,
            "state": store.state(model),
            "installed": store.locate(model) is not None,
            "path": str(store.locate(model) or "") or None,
        }
        for model in models
    ]
    warnings = []
    if any(m.needs_llama and store.locate(m) for m in models) and not any(map(store.locate, LLAMA_ENCODERS)):
        warnings.append(f"Kimodo needs a text encoder too: kinemime models download {store.fitting_encoder().name}")
    defaults = {"default": store.best_motion_model().name, "default_for_photos": store.best_photo_model().name}
    return {"store": str(store.home()), **defaults, "models": rows, "done": done, "warnings": warnings}


def describe(report: dict[str, Any]) -> str:
    if report["done"] is not None:
        return "\n".join(report["done"])
    lines = [
        f"{row['name']:13}{size_text(row['bytes']):>8}  {row['state']:18}{row['licence']}\n{'':23}{row['about']}"
        for row in report["models"]
    ]
    defaults = f"The default is {report['default']}, and for photos {report['default_for_photos']}."
    return "\n".join([*lines, f"\n{defaults} The store is {report['store']}"])
