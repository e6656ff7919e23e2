"""The script that `offstage` starts. It lies outside any package until it has loaded ours."""

import importlib
import importlib.util
import json
import os
import sys
import traceback
from pathlib import Path
from typing import Any


def answer(request: dict[str, Any]) -> dict[str, Any]:
    sys.path.extend(folder for folder in request["path"] if folder not in sys.path)  # The extension's wheels.
    spec = importlib.util.spec_from_file_location("kinemime", Path(__file__).parents[1] / "__init__.py")
    assert spec and spec.loader
    sys.modules[spec.name] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)
    try:
        importlib.import_module("bpy")
    except ImportError as error:
        return {"refusal": f"GLB, FBX and .blend files need Blender's bpy module, which did not load: {error}."}
    try:
        task = getattr(importlib.import_module(".scene.exchange", spec.name), request["task"])
        return {"result": task(**request["arguments"])}
    except importlib.import_module(".errors", spec.name).KinemimeError as error:
        return {"refusal": str(error)}
    except Exception:
        return {"fault": traceback.format_exc()}


if __name__ == "__main__":
    path = Path(sys.argv[-1])
    path.with_name("reply.json").write_text(json.dumps(answer(json.loads(path.read_bytes()))))
    os._exit(0)  # bpy can hang while Python shuts down.
