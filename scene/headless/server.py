"""The script that `headless` starts: a line of JSON in, a line out. It lies outside any package until it loads ours."""

import gc
import importlib
import importlib.util
import json
import os
import queue
import shutil
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, NoReturn

REPLY = b"kinemime-reply "  # Blender may have printed before this script began.
_IDLE_SECONDS = 120  # Then it ends, since its memory is worth more than a quick start.
_COLLECT_AFTER = 100_000  # New objects. At Python's usual 700, collecting takes a fifth of a GLB's export.


def answer(request: dict[str, Any], send: Callable[[dict[str, Any]], None]) -> dict[str, Any]:
    sys.path.extend(folder for folder in request["path"] if folder not in sys.path)  # The extension's wheels.
    if "kinemime" not in sys.modules:
        spec = importlib.util.spec_from_file_location("kinemime", Path(__file__).parents[2] / "__init__.py")
        assert spec and spec.loader
        sys.modules[spec.name] = package = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(package)
    module, _, function = request["task"].partition(":")
    if module.startswith("scene."):
        try:
            importlib.import_module("bpy")
        except ImportError as error:
            return {"refusal": f"GLB, FBX and .blend files need Blender's bpy module, which did not load: {error}."}
    files, inputs, errors, client = (
        importlib.import_module(f".{name}", "kinemime")
        for name in ("files", "inputs", "errors", "scene.headless.client")
    )
    client.to_parent.set(lambda progress: send({"progress": vars(progress)}))
    client.solve_rig.set(lambda *given: importlib.import_module(".jobs.rigging.solve", "kinemime").solve(*given))
    files.temp_folders.update(folders := [*map(Path, request["temp_folders"])])  # The parent may end during the task.
    try:
        os.chdir(request["folder"])
        task = getattr(importlib.import_module(f".{module}", "kinemime"), function)
        # A worker runs many commands, of which one may write what another has read.
        with inputs.guarded() if module.startswith("scene.") else nullcontext({}) as read:
            try:
                reply = {"result": task(**request["arguments"])}
            except errors.KinemimeError as error:
                reply = {"refusal": error.problem}
        return dict(errors.packed(reply), read={str(path): role for path, role in read.items()})
    except Exception:
        return {"fault": traceback.format_exc()}
    finally:
        files.temp_folders.difference_update(folders)


def serve(folder: Path) -> NoReturn:
    gc.set_threshold(_COLLECT_AFTER)
    requests: queue.Queue[bytes] = queue.Queue()
    inbox, outbox = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # Nothing else may use the two pipes. On Windows, a library that loads waits for any read of standard input.
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)

    def send(message: dict[str, Any]) -> None:
        outbox.write(b"\n" + REPLY + json.dumps(message).encode() + b"\n")
        outbox.flush()

    def leave() -> NoReturn:
        files: Any = sys.modules.get("kinemime.files")
        for temp_folder in list(getattr(files, "temp_folders", ())):
            files.remove_temp_folder(temp_folder)
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)  # bpy can hang while Python shuts down.

    def listen() -> None:
        """The pipe closes however the parent ends, and a thread sees that in the midst of a task too."""
        for line in inbox:
            requests.put(line)
        leave()

    for number in (getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)):
        if signal.getsignal(number) != signal.SIG_IGN:  # A terminal or a farm sends them to the whole group.
            signal.signal(number, lambda *_: leave())
    threading.Thread(target=listen, daemon=True).start()
    with suppress(queue.Empty, BrokenPipeError, KeyboardInterrupt):
        while True:
            reply = answer(json.loads(requests.get(timeout=_IDLE_SECONDS)), send)
            os.chdir(folder.parent)  # Windows cannot delete a folder that a process is in.
            send(reply)
    leave()


if __name__ == "__main__":
    serve(Path(sys.argv[-1]))
