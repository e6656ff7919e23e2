"""The script that `offstage` starts: a line of JSON in, a line out. It lies outside any package until it loads ours."""

import importlib
import importlib.util
import json
import os
import queue
import shutil
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

REPLY = b"kinemime-reply "  # Blender may have printed before this script began.
_PATIENCE = 120  # s without a request, after which its memory is worth more than a quick start.


def answer(request: dict[str, Any]) -> dict[str, Any]:
    sys.path.extend(folder for folder in request["path"] if folder not in sys.path)  # The extension's wheels.
    if "kinemime" not in sys.modules:
        spec = importlib.util.spec_from_file_location("kinemime", Path(__file__).parents[1] / "__init__.py")
        assert spec and spec.loader
        sys.modules[spec.name] = package = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(package)
    module, _, function = request["task"].rpartition(":")
    if not module:
        module, _, function = function.rpartition(".")
        module = f"scene.{module or 'exchange'}"
        try:
            importlib.import_module("bpy")
        except ImportError as error:
            return {"refusal": f"GLB, FBX and .blend files need Blender's bpy module, which did not load: {error}."}
    try:
        os.chdir(request["folder"])
        task = getattr(importlib.import_module(f".{module}", "kinemime"), function)
        return {"result": task(**request["arguments"])}
    except importlib.import_module(".errors", "kinemime").KinemimeError as error:
        return {"refusal": str(error)}
    except Exception:
        return {"fault": traceback.format_exc()}


def serve(folder: Path) -> NoReturn:
    requests: queue.Queue[bytes] = queue.Queue()
    inbox, outbox = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # Nothing else may use the two pipes. On Windows, a library that loads waits for any read of standard input.
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)

    def leave() -> NoReturn:
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)  # bpy can hang while Python shuts down.

    def listen() -> None:
        """The pipe closes however the parent ends, and a thread sees that in the midst of a task too."""
        for line in inbox:
            requests.put(line)
        leave()

    threading.Thread(target=listen, daemon=True).start()
    with suppress(queue.Empty, BrokenPipeError, KeyboardInterrupt):
        while True:
            reply = json.dumps(answer(json.loads(requests.get(timeout=_PATIENCE))))
            os.chdir(folder.parent)  # Windows cannot delete a folder that a process is in.
            outbox.write(b"\n" + REPLY + reply.encode() + b"\n")
            outbox.flush()
    leave()


if __name__ == "__main__":
    serve(Path(sys.argv[-1]))
