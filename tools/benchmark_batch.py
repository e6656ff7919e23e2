"""Measure long and interrupted batches: python -m kinemime.tools.benchmark_batch FOLDER [long] [kills]

`long` bakes --jobs starter clips onto a rig, and a tenth as many before, each in one command. `kills` kills the command
at random moments, resumes it each time, and compares every file with that of a run that was left alone. It needs psutil
and Linux or macOS. With --format npz or bvh there is no rig, and no need of bpy.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from .. import generate, load, save
from ..scene.files.output import CHARACTER_ENDINGS

_ACTIONS = ("walks", "runs", "jumps", "waves", "dances", "kicks", "sits down", "turns around", "bows", "punches")
_WHO = ("a person", "a man", "a woman", "someone", "a figure", "a character", "a dancer", "a boy", "a girl", "a robot")
_HOW = ("", "slowly", "quickly", "happily", "sadly", "calmly", "twice", "carefully", "proudly", "wearily")


def job_file(folder: Path, count: int, options: argparse.Namespace) -> Path:
    """Up to 1,000 jobs have a prompt of their own."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    defaults = {key: getattr(options, key) for key in ("seconds", "steps", "format", "threads", "rig")}
    lines = ["[defaults]", *(f"{key} = {json.dumps(str(value))}" for key, value in defaults.items() if value)]
    for n in range(count):
        prompt = f"{_WHO[n // 10 % 10]} {_ACTIONS[n % 10]} {_HOW[n // 100 % 10]}"
        lines += ["[[job]]", f'prompt = "{prompt}"', f"seed = {n}", f'name = "{n}"']
    (path := folder / "jobs.toml").write_text("\n".join(lines), "utf-8")
    return path


def start(path: Path, options: argparse.Namespace) -> Any:
    command = [sys.executable, "-m", "kinemime.cli", "batch", path, "--workers", str(options.workers)]
    return psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def outputs(path: Path, options: argparse.Namespace) -> dict[str, Path]:
    return {file.name: file for file in (path.parent / "out").glob(f"*.{options.format}")}


def usage(process: Any) -> tuple[float, float]:
    """The resident MB and the CPU seconds so far of the command, with all its workers and Blenders."""
    memory = seconds = 0.0
    with suppress(psutil.Error):
        for each in (process, *process.children(recursive=True)):
            memory += each.memory_info().rss / 1e6
            seconds += sum(each.cpu_times()[:4])  # With the children that have ended.
    return memory, seconds


def timed(count: int, options: argparse.Namespace) -> tuple[float, list[tuple[float, float]]]:
    """Return the CPU seconds for each job, and the usage after each."""
    path, began = job_file(options.folder / f"long-{count}", count, options), os.times()
    process = start(path, options)
    after = [usage(process) for line in process.stderr if line.startswith("Wrote")]
    status, ended = process.wait(), os.times()
    cpu, clock = (sum(ended[2:4]) - sum(began[2:4])) / count, (ended.elapsed - began.elapsed) / count
    report = json.loads((path.parent / "out/jobs.report.json").read_bytes())
    lost = count - min(len(outputs(path, options)), report["done"])
    print(f"{count} jobs: {lost} lost, status {status}. Each took {cpu:.3f} s of CPU, and {clock:.3f} s by the clock")
    return cpu, after


def long(options: argparse.Namespace) -> None:
    tenth = options.jobs // 10
    (short, _), (each, after) = timed(tenth, options), timed(options.jobs, options)
    memory, seconds = np.array(after).T
    # A Blender that has just been replaced holds less. So the most of each tenth is given too.
    early, late = memory[tenth - 1], memory[-1]
    print(f"Memory after job {tenth}: {early:.0f} MB. After the last: {late:.0f} MB, {late / early - 1:+.1%}")
    print("Most memory in each tenth, MB:", *(f"{part.max():.0f}" for part in np.array_split(memory, 10)))
    print("CPU s for a job in each tenth:", *(f"{part.mean():.3f}" for part in np.array_split(np.diff(seconds), 10)))
    print(f"CPU time for a job, against the short run: {each / short:.2f}")


def is_whole(file: Path, reference: Path) -> bool:
    """FBX and .blend files hold dates, so where the bytes differ, the motion is compared."""
    if file.read_bytes() == reference.read_bytes():
        return True
    try:
        return bool(np.array_equal(load(file).positions, load(reference).positions))
    except Exception:
        return False


def kills(options: argparse.Namespace) -> None:
    count, draw = options.kill_jobs, random.Random(options.seed)
    calm, began = job_file(options.folder / "calm", count, options), os.times()
    start(calm, options).communicate()
    length = sum(os.times()[2:4]) - sum(began[2:4])  # In CPU time, so that other load does not shift the moments.
    references, path = outputs(calm, options), job_file(options.folder / "killed", count, options)
    killed = broken = missing = orphans = litter = redone = 0
    while killed < options.kills:
        shutil.rmtree(path.parent / "out", ignore_errors=True)
        process, family, moment = start(path, options), [], draw.uniform(0, length)
        while process.poll() is None and usage(process)[1] < moment:
            time.sleep(0.05)
        if process.poll() is not None:
            continue
        with suppress(psutil.Error):
            family = process.children(recursive=True)
            for victim in (process, *family[: len(family) * (killed % 2)]):  # The command alone, or as a power cut.
                victim.kill()
        killed += 1
        process.communicate()
        orphans += sum(each.status() != psutil.STATUS_ZOMBIE for each in psutil.wait_procs(family, 10)[1])
        before = {name: file.stat().st_mtime_ns for name, file in outputs(path, options).items()}
        broken += sum(not is_whole(file, references[name]) for name, file in outputs(path, options).items())

        start(path, options).communicate()
        after = outputs(path, options)
        missing += count - len(after)
        broken += sum(not is_whole(file, references[name]) for name, file in after.items())
        redone += sum(after[name].stat().st_mtime_ns != written for name, written in before.items())
        litter += len([*path.parent.rglob(".kinemime-*")])
        print(f"Kill {killed}: {len(before)} of {count} were there", file=sys.stderr)
    left = f"{litter} temporary files, {orphans} orphans"
    print(f"{killed} kills: {broken} broken, {missing} missing, {redone} baked twice, {left}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("folder", type=Path)
    add("parts", nargs="*", default=["long", "kills"], metavar="long|kills")
    for flag, default in {"jobs": 1000, "kills": 20, "kill-jobs": 8, "steps": 20, "workers": 1, "seed": 0}.items():
        add(f"--{flag}", type=int, default=default, help="default: %(default)s")
    add("--seconds", type=float, default=3, help="of each clip (default: %(default)s)")
    add("--format", default="glb", help="default: %(default)s")
    add("--threads", type=int)
    add("--rig", type=lambda text: Path(text).absolute(), help="by default the mannequin, from a GLB file")
    options = parser.parse_args()
    if f".{options.format}" in CHARACTER_ENDINGS and not options.rig:
        options.rig = options.folder.absolute() / "rig.glb"
        save(generate("a person stands", frames=2, steps=1), options.rig)
    for part in options.parts:
        {"long": long, "kills": kills}[part](options)


if __name__ == "__main__":
    main()
