"""The command line: `kinemime ARGS`, which is also `blender --background --command kinemime ARGS`."""

import argparse
import ctypes
import importlib
import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NoReturn

from .. import inputs, stopping
from ..errors import COMMAND_LINE, EXPECTED, KinemimeError, converted, printable

# Each is a module here with `add_arguments` and `run`, and perhaps `describe`. Only the one in use is imported.
COMMANDS = {
    "generate": "make motion from a prompt",
    "constraints": "write a clip's poses or path as constraints",
    "encode": "write a prompt's text embedding",
    "retarget": "put a clip on a rig",
    "convert": "write a clip in another format",
    "photo": "make a posed body from a photo, or a clip from a video",
    "live": "record a take from a camera",
    "body": "make a rigged human",
    "rig": "give a humanoid mesh a skeleton and weights",
    "batch": "bake the clips of a job file",
    "models": "list, download, verify, convert and remove models",
    "doctor": "describe this installation, for a bug report",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise KinemimeError(f"{message}. See: {self.prog} --help")


def _parse(argv: Sequence[str]) -> tuple[Any, argparse.Namespace]:
    if not argv or argv[0] not in COMMANDS:
        from .. import version

        parser = _Parser(prog="kinemime", description="Motion from text, on any humanoid rig.")
        parser.add_argument("--version", action="version", version=f"kinemime {version()}")
        choices = parser.add_subparsers(metavar="COMMAND", required=True)
        for name, summary in COMMANDS.items():
            choices.add_parser(name, help=summary)
        parser.parse_args(argv)  # It prints the help or the version, or refuses.
        parser.error("the command comes first")
    command = importlib.import_module(f".{argv[0]}", __package__)
    # No abbreviations: a later flag would make them ambiguous, and break the scripts that use them.
    parser = _Parser(prog=f"kinemime {argv[0]}", description=command.__doc__, allow_abbrev=False)
    command.add_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print the report as JSON on standard output")
    return command, parser.parse_intermixed_args(argv[1:])


@contextmanager
def _blender_silenced() -> Iterator[None]:
    """Blender and its exporters print to standard output, from C too, where only the report belongs."""
    sys.stdout.flush()
    kept = os.dup(1)
    with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        (ctypes.cdll.ucrtbase if sys.platform == "win32" else ctypes.CDLL(None)).fflush(None)
        os.dup2(kept, 1)
        os.close(kept)


def _show(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"  # Blender's console has none.
    try:
        print(printable(text).encode(encoding, "replace").decode(encoding), flush=True)
    except BrokenPipeError:  # As after `| head`. The work is done, and Python would try the pipe again at its exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main(argv: Sequence[str]) -> int:
    """Run one command and return its exit status: 0 done, 1 some batch jobs failed, 2 bad input, or 128 + a signal."""
    try:
        command, arguments = _parse(argv)
        # A batch has many commands, of which one may read what another writes. It compares its files itself.
        is_guarded = argv[0] != "batch" and getattr(arguments, "output", None)
        with stopping.unwinding(), inputs.guarded() if is_guarded else nullcontext(), _blender_silenced():
            report = converted(command.run(arguments), COMMAND_LINE.text)
    except SystemExit:  # After --help or --version.
        return 0
    except KeyboardInterrupt:
        return 130
    except stopping.Terminated as stop:
        return 128 + stop.number
    except EXPECTED as error:
        print(f"kinemime: {COMMAND_LINE.text(error)}", file=sys.stderr)
        return 2
    for warning in report.get("warnings", ()):
        print(f"Warning: {printable(warning)}", file=sys.stderr)
    if arguments.json:
        _show(json.dumps(report, indent=1))
    else:
        _show(command.describe(report) if hasattr(command, "describe") else f"Wrote {report['output']}")
    return 1 if report.get("failed") else 0


def run() -> NoReturn:
    """The `kinemime` program. The bpy module can hang or crash while Python shuts down, so it leaves without that."""
    status = main(sys.argv[1:])
    sys.stdout.flush()
    sys.stderr.flush()
    if bpy := sys.modules.get("bpy"):
        import shutil

        from ..scene.headless import client

        client.stop()
        shutil.rmtree(bpy.app.tempdir, ignore_errors=True)
        os._exit(status)
    sys.exit(status)
