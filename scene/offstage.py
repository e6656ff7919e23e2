"""Runs work on whole files in a Blender of its own.

Opening and saving a .blend replaces the open file, importers change the scene's settings, and a damaged file can
crash them. In another process none of that reaches the user's session, and this one need not load bpy.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from ..errors import KinemimeError


def call(task: str, subject: Path, **arguments: Any) -> Any:
    """Return the result of the function `task` of `scene.exchange`. Paths arrive there as strings."""
    with tempfile.TemporaryDirectory(prefix="kinemime-") as folder:
        request, reply = Path(folder, "request.json"), Path(folder, "reply.json")
        request.write_text(json.dumps({"task": task, "arguments": arguments, "path": sys.path}, default=os.fspath))
        # An empty profile: none of the user's add-ons start, and factory settings cannot touch her extensions.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("BLENDER_USER_")}
        environment |= {"BLENDER_USER_RESOURCES": folder, "TMPDIR": folder}
        try:
            run = subprocess.run(
                [*_command(), request],
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                check=False,
            )
        except OSError as error:
            raise KinemimeError(f"Cannot start a second Blender for {subject}: {error}.") from error
        if not reply.exists():
            last_words = run.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise KinemimeError(
                f"Blender stopped while working on {subject} ({last_words or f'status {run.returncode}'}). "
                "Check that the files open in Blender, and that `kinemime doctor` finds no fault."
            )
        answer = json.loads(reply.read_bytes())
    if "refusal" in answer:
        raise KinemimeError(answer["refusal"])
    if "fault" in answer:
        raise RuntimeError(f"Blender failed on {subject}:\n{answer['fault']}")
    return answer["result"]


def _command() -> list[str]:
    script = str(Path(__file__).with_name("offstage_main.py"))
    if "bpy" in sys.modules and (blender := sys.modules["bpy"].app.binary_path):  # The module has none.
        return [blender, "--background", "--factory-startup", "--disable-autoexec", "--python", script, "--"]
    return [sys.executable, "-P", script]
