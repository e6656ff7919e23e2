"""What ./run does: set .venv up where it is out of date, then hand over. It needs only Python's own library.

Each step leaves a stamp of its inputs, so a run with nothing to do costs a few milliseconds.
"""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
import threading
import tomllib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
BLENDER = "bpy==4.5.*"  # The LTS release. The extension itself is tested on the others too.
TOOLS = {"test": "pytest", "zip": "kinemime.tools.package", "wine": "kinemime.tools.wine"}
IN_PARALLEL = ("--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile", "--no-loadscope-reorder")
# Each worker has one core, on which BLAS's threads would wait for each other. And glibc is to keep what numpy frees,
# since fetching pages anew takes a tenth of the time.
FOR_WORKERS = {"OPENBLAS_NUM_THREADS": "1", "MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}
NEVER_IMPORTED = r"/\.venv/(?!lib/)|/site-packages/(Cython|fsspec|huggingface_hub|pygments|.*/tests)/"

# For each library that bpy links to: its package for apt-get, and for dnf.
SYSTEM_PACKAGES = {
    "libX11.so.6": ("libx11-6", "libX11"),
    "libXext.so.6": ("libxext6", "libXext"),
    "libXfixes.so.3": ("libxfixes3", "libXfixes"),
    "libXi.so.6": ("libxi6", "libXi"),
    "libXrender.so.1": ("libxrender1", "libXrender"),
    "libXt.so.6": ("libxt6", "libXt"),
    "libXxf86vm.so.1": ("libxxf86vm1", "libXxf86vm"),
    "libxkbcommon.so.0": ("libxkbcommon0", "libxkbcommon"),
    "libSM.so.6": ("libsm6", "libSM"),
    "libICE.so.6": ("libice6", "libICE"),
    "libGL.so.1": ("libgl1", "libglvnd-glx"),
    "libstdc++.so.6": ("libstdc++6", "libstdc++"),
}


def say(text: str) -> None:
    print(f"./run: {text}", file=sys.stderr, flush=True)


def succeeds(*command: object) -> bool:
    """Run a command with its output on standard error: standard output is for Kinemime's report alone."""
    return subprocess.run([*map(str, command)], stdout=sys.stderr, stdin=subprocess.DEVNULL, cwd=VENV).returncode == 0


def pip(*arguments: object) -> bool:
    return succeeds(PYTHON, "-m", "pip", "--disable-pip-version-check", "--quiet", *arguments)


def step(name: str, inputs: object, action: Callable[[], bool]) -> None:
    """Do the action unless it has succeeded on these inputs."""
    stamp, digest = VENV / f"{name}.stamp", hashlib.sha256(repr((ROOT, inputs)).encode()).digest()
    if not (stamp.exists() and stamp.read_bytes() == digest) and action():
        stamp.write_bytes(digest)


def make_environment() -> None:
    (VENV / "src").mkdir(exist_ok=True)
    if not (VENV / "src" / "kinemime").is_symlink():
        (VENV / "src" / "kinemime").symlink_to(Path("..", ".."))
    if not (PYTHON.exists() and (VENV / "bin" / "pip").exists()) and not succeeds(sys.executable, "-m", "venv", VENV):
        sys.exit("./run: Python cannot make .venv. On Debian or Ubuntu: sudo apt-get install python3.11-venv")


def install(*arguments: object) -> bool:
    if not pip("install", *arguments):
        sys.exit("./run: pip failed, for the reason above. Mend that, and run this again.")
    return True


def install_packages(requirements: list[str]) -> bool:
    """Bytecode is made while Kinemime's build converts the bundled models. Python may not be allowed to later."""
    say("Installing Blender's Python module and the other dependencies into .venv (about 1 GB)")
    install("--no-compile", BLENDER, *requirements)
    with ThreadPoolExecutor(1) as beside:
        beside.submit(succeeds, PYTHON, "-m", "compileall", "-qq", "-j0", "-x", NEVER_IMPORTED, ROOT)
        return install("--no-deps", "--no-build-isolation", "--editable", ROOT)


def install_system_libraries() -> bool:
    if sys.platform != "linux":
        return True
    module = next(VENV.glob("lib/python*/site-packages/bpy/__init__.so"))
    missing = set(
        re.findall(r"(\S+) => not found", subprocess.run(["ldd", module], capture_output=True, text=True).stdout)
    )
    if not missing:
        return True
    known = [packages for library, packages in SYSTEM_PACKAGES.items() if library in missing]
    if known and shutil.which("apt-get"):
        commands = ["apt-get update", f"apt-get install -y --no-install-recommends {' '.join(p[0] for p in known)}"]
    elif known and shutil.which("dnf"):
        commands = [f"dnf install -y {' '.join(p[1] for p in known)}"]
    else:
        say(f"Blender needs {', '.join(sorted(missing))}. Install them with your system's package manager.")
        return False
    if os.geteuid() == 0:
        say("Installing the system libraries that Blender needs")
        if all(succeeds("env", "DEBIAN_FRONTEND=noninteractive", *command.split()) for command in commands):
            return True
    say(f"Blender lacks system libraries. Install them with:\n\n    sudo {' && sudo '.join(commands)}\n")
    return False


def compiler() -> str | None:
    names = os.environ.get("CC", "").split()[:1] or ["cc", "gcc", "clang"]
    return next(filter(None, map(shutil.which, names)), None)


def build_native() -> bool:
    """This is marked as done even if it fails, so that a broken build does not cost minutes on every run."""
    if not compiler():
        say("There is no C compiler, so Kinemime goes on with its numpy back end, which is slower.")
        return True
    say("Building the native engine")
    wheels = VENV / "native"
    shutil.rmtree(wheels, ignore_errors=True)
    here = "--config-settings=cmake.define.FOR_THIS_PROCESSOR=ON"
    if not (
        pip("wheel", "--no-deps", here, "--wheel-dir", wheels, ROOT / "native")
        and pip("install", "--no-deps", "--force-reinstall", *wheels.glob("*.whl"))
    ):
        say("The build failed, so Kinemime goes on with its numpy back end. To try again, delete .venv/native.stamp.")
    return True


def prepare_bundled_models() -> bool:
    say("Preparing the bundled models")
    return succeeds(PYTHON, "-m", "kinemime.tools.bundle")


def set_up(with_extras: bool) -> None:
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    project = settings["project"]
    requirements = [each for each in project["dependencies"] if not each.startswith("kinemime-native")]
    requirements += [*settings["build-system"]["requires"], "editables"]  # Hatch's editable install needs the last.
    native = [path.read_bytes() for path in sorted((ROOT / "native").rglob("*.*")) if path.suffix != ".pyc"]

    make_environment()
    building = threading.Thread(target=step, args=("native", (native, bool(compiler())), build_native))
    building.start()
    step("packages", (BLENDER, settings), lambda: install_packages(requirements))
    step("system", BLENDER, install_system_libraries)
    building.join()
    if with_extras:
        extras = project["optional-dependencies"]["test"]
        step("extras", extras, lambda: install(BLENDER, *extras))
    bundled = ROOT / "models" / "bundled"
    if not all((bundled / f"{name}.gguf").exists() for name in ("minilm", "draft", "hands", "face", "human")):
        (VENV / "models.stamp").unlink(missing_ok=True)
    step("models", (ROOT / "models" / "minilm.py").read_bytes(), prepare_bundled_models)


def main(arguments: list[str]) -> None:
    VENV.mkdir(exist_ok=True)
    with (VENV / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # A second ./run waits for the first one's set-up.
        set_up(with_extras=bool(arguments) and (arguments[0] in TOOLS or "--scheduler" in " ".join(arguments)))
    module = "kinemime.cli"
    if arguments and arguments[0] in TOOLS:
        os.chdir(ROOT)
        module = TOOLS[arguments.pop(0)]
    if module == "pytest" and not any(Path(each.partition("::")[0]).exists() for each in arguments):
        arguments = [*IN_PARALLEL, *arguments]  # The whole suite is run.
        os.environ.update(FOR_WORKERS)
    os.execv(PYTHON, [str(PYTHON), "-P", "-m", module, *arguments])


if __name__ == "__main__":
    main(sys.argv[1:])
