"""Measures how well motion follows its direction: the table of docs/internals/benchmarks.md.

python -m kinemime.tools.benchmark_directing [--model NAME] [--clips FOLDER] [--only GROUP ...] [--each]

FOLDER holds Kimodo's example clips as NAME.npz, some with NAME.constraints.json, and their prompts in index.json.
They lend their poses to the cases, and are cleaned up themselves. Without it the poses are from the model's own takes,
which are easier for it.
"""

import argparse
import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..engine.devices import Compute
from ..jobs.generate import Generation, Request
from ..motion import formats, loops
from ..motion.cleanup import clean_up, keys
from ..motion.clip import Clip, Origin
from ..motion.constraints import LIMBS, Constraint, KeyPoses, RootPath, Target, along, joints_of, read_constraints
from ..motion.rotations import Array, about
from ..motion.skeleton import table
from ..motion.splicing import LEVEL, UP, joined, part, shifted, turned
from ..progress import finish

Figures = dict[str, float]
ONE_THREAD = Compute(threads=1)
ACTIONS = ("walks forward", "runs forward", "jumps", "waves", "dances", "sits down", "walks backward", "sneaks")
PROMPTS = [f"a person {action}" for action in ACTIONS]
STAND = "a person stands still"


def slide(clip: Clip) -> float:
    """The mean speed, in cm/s, of the contact joints from each frame in which they are flagged to the next."""
    joints = clip.positions[:, table(clip.skeleton.name)["contact_joints"]]
    speeds = np.linalg.norm(np.diff(joints, axis=0), axis=-1)[clip.contacts[:-1].astype(bool)]
    return float(speeds.mean() * clip.fps * 100) if len(speeds) else 0.0


def seam_ratios(clip: Clip, seams: Sequence[int] | Array, of: Callable[..., Array] = np.mean) -> tuple[float, float]:
    """The highest speed, and acceleration, within two frames of a seam, over the highest elsewhere.

    `of` makes one figure of a frame's joints. Their mean would hide the pop of one foot.
    """
    ratios = []
    for order in (1, 2):
        values = of(np.linalg.norm(np.diff(clip.positions, order, axis=0), axis=-1), 1)
        near = np.abs(np.arange(len(values))[:, None] + order / 2 - np.asarray(seams)).min(1) <= 2
        ratios.append(float(values[near].max() / values[~near].max()))
    return ratios[0], ratios[1]


def misses(clip: Clip, constraints: Sequence[Constraint]) -> Figures:
    """Mean distances in cm."""
    found: dict[str, list[float]] = defaultdict(list)
    for each in constraints:
        joints = clip.positions[each.frames]
        if isinstance(each, RootPath):
            kind = "path" if len(each.frames) > 20 else "waypoints"
            found[kind] += list(np.linalg.norm(joints[:, 0, ::2] - each.points, axis=-1))
        elif isinstance(each, Target):
            at = joints[:, joints_of(clip.skeleton, each.part)[0]]
            found["bare targets"] += list(np.linalg.norm(at - each.positions, axis=-1))
        else:
            distances = np.linalg.norm(joints - each.poses.positions, axis=-1)
            if each.parts is None:
                found["key poses"] += list(distances.mean(1))
            for name in each.parts or ():
                found["hands" if "Hand" in name else "feet"] += list(distances[:, joints_of(clip.skeleton, name)[0]])
    return {f"{kind}, cm": 100 * float(np.mean(values)) for kind, values in found.items()}


def figures(clip: Clip, constraints: Sequence[Constraint] = (), seams: Sequence[int] = ()) -> Figures:
    lowest = clip.positions[:, table(clip.skeleton.name)["contact_joints"], 1].min()
    found = misses(clip, constraints) | {"slide, cm/s": slide(clip), "lowest foot joint, cm": 100 * lowest}
    found["acceleration, m/s2"] = np.linalg.norm(np.diff(clip.positions, 2, axis=0), axis=-1).mean() * clip.fps**2
    if len(at := np.union1d(seams, keys.breaks(keys.FrameGoals(constraints, clip.frames)))):
        found["seam speed / rest"], found["seam acceleration / rest"] = seam_ratios(clip, at)
        found["seam jolt of any joint"] = seam_ratios(clip, at, np.max)[1]
    return found


def repeated(loop: Clip) -> Clip:
    return joined([part(loop, slice(-1)), shifted(loop, loops.travel(loop))])


def drawn_paths() -> Iterator[Request]:
    """Lines, arcs, bends and corners, at a walk and at a run; whole, and as four waypoints."""
    u = np.linspace(0, 1, 200)
    turns = [0 * u, 1.6 * u, -3.1 * u, np.sin(2 * np.pi * u), np.pi / 2 * (u > 0.5), 2 * np.pi * u]
    for number, turn in enumerate(turns * 2):
        angles, speed = turn + number * np.pi / 2, 1.1 if number % 3 else 2.4
        path = along(np.cumsum(np.stack([np.sin(angles), np.cos(angles)], -1), axis=0) * speed * 5 / len(u), 0, 149)
        if number >= len(turns):
            path = replace(path, headings=None)
        request = Request([PROMPTS[speed > 2]], frames=[150], seed=number, heading=angles[0], constraints=[path])
        rows = np.array([0, 50, 100, 149])
        yield request
        facing = None if path.headings is None else path.headings[rows]
        yield replace(request, constraints=[RootPath(rows, path.points[rows], facing)])


def keyed(sources: Sequence[Clip], kinds: Sequence[tuple[str, ...] | None], count: int) -> Iterator[Request]:
    """Keys 1 to 2 s apart, cut from the sources; every other case has no prompt."""
    random = np.random.RandomState(0)
    for number in range(count):
        source = sources[number % len(sources)]
        source = part(source, slice(first := random.randint(source.frames - 119), first + 120))
        frames = np.array([0, random.randint(30, 50), random.randint(75, 90), 119])
        poses = part(source, frames)
        constraints = [KeyPoses(frames[:1], part(poses, slice(1)), poses.root_positions[:1, ::2])]
        later = part(poses, slice(1, None))
        constraints += [KeyPoses(frames[1:], later, later.root_positions[:, ::2], kinds[number % len(kinds)])]
        prompts = source.origin.prompts[:1] if number % 2 else ()
        yield Request(prompts, frames=[120], seed=number, constraints=constraints)


def bare_targets() -> Iterator[Request]:
    places = [
        (0.3, 1.2, 0.5),
        (-0.3, 1.9, 0.2),
        (0.2, 0.4, 0.6),
        (-1.0, 1.0, 2.0),
        (0.15, 0.35, 0.5),
        (-0.2, 0.08, 1.5),
    ]
    names = ["LeftHand", "RightHand", "LeftHand", "RightHand", "LeftFoot", "RightFoot"]
    random = np.random.RandomState(0)
    for number in range(20):
        place = places[number % 6] + random.uniform(-0.15, 0.15, (1, 3)) * LEVEL
        yield Request(frames=[90], seed=number, constraints=[Target(np.array([60]), names[number % 6], place)])


def short_moves(stance: Clip) -> Iterator[Request]:
    """Blocking with no prompt: one standing pose, then the same up to a metre away and turned by up to 90 degrees."""
    random = np.random.RandomState(0)
    for number in range(20):
        way = about(UP, random.uniform(-np.pi, np.pi)) @ [0, 0, random.uniform(0.2, 1.0)]
        poses = joined([stance, turned(shifted(stance, way), random.uniform(-1, 1) * np.pi / 2 * (number % 2))])
        keys = KeyPoses(np.array([0, last := random.randint(50, 90)]), poses, poses.root_positions[:, ::2])
        yield Request(frames=[last + 1], seed=number, constraints=[keys])


def _examples(folder: Path) -> Iterator[tuple[Path, Clip]]:
    for name, facts in json.loads((folder / "index.json").read_bytes()).items():
        clip = formats.read(path := folder / f"{name}.npz")
        yield path, replace(clip, origin=Origin(prompts=tuple(facts.get("prompts", ()))))


class DirectingBenchmark:
    def __init__(self, model: str | None, folder: Path | None, each: bool) -> None:
        self.model, self.each = model, each
        self.skeleton = Generation(Request(PROMPTS[:1], model=model)).skeleton
        self.examples = dict(_examples(folder)) if folder else {}
        self.sources = [clip for clip in self.examples.values() if clip.skeleton is self.skeleton] or [
            self.make(Request([prompt], seed=100)) for prompt in PROMPTS
        ]

    def make(self, request: Request) -> Clip:
        return finish(Generation(replace(request, model=self.model, compute=ONE_THREAD)).run())

    def groups(self) -> dict[str, Callable[[], Iterator[tuple[Figures, Figures]]]]:
        pairs = zip(PROMPTS * 3, PROMPTS[1:] + PROMPTS[3:] + PROMPTS[::-1], strict=False)
        limbs = [*((name,) for name in LIMBS), LIMBS[:2], LIMBS]
        return {
            "free": lambda: self.directed(Request([each], seed=n) for n, each in enumerate(PROMPTS * 3)),
            "paths": lambda: self.directed(drawn_paths()),
            "poses": lambda: self.directed(keyed(self.sources, [None], 20)),
            "limbs": lambda: self.directed(keyed(self.sources, limbs, 24)),
            "moves": lambda: self.directed(short_moves(part(self.make(Request([STAND], frames=[30])), slice(1)))),
            "targets": lambda: self.directed(bare_targets()),
            "sequences": lambda: self.directed(Request(pair, frames=[90], seed=n) for n, pair in enumerate(pairs)),
            "retakes": self.retakes,
            "loops": self.loops,
            "clips": self.clips,
        }

    def directed(self, requests: Iterator[Request]) -> Iterator[tuple[Figures, Figures]]:
        for request in requests:
            generation = Generation(replace(request, model=self.model, compute=ONE_THREAD, cleanup=False))
            seams = [85, 90] if len(generation.beats) > 1 else []
            raw, constraints = finish(generation.run()), generation.constraints
            bare = any(isinstance(each, Target) for each in constraints)  # Only the job knows the poses that it found.
            clean = self.make(request) if bare else clean_up(raw, constraints, np.array(seams, int))
            yield figures(raw, constraints, seams), figures(clean, constraints, seams)

    def retakes(self) -> Iterator[tuple[Figures, Figures]]:
        for number in range(20):
            source = clean_up(self.sources[number % len(self.sources)])
            first, last = 20 + 2 * number, 50 + 3 * number
            request = Request(source.origin.prompts[: number % 2], seed=number, redo=source, range=(first, last))
            if number % 5 == 4:
                request = Request([PROMPTS[number % 8]], frames=[90], seed=number, after=source)
            seams = [source.frames] if request.after else [first, last]
            raw, clean = (self.make(replace(request, cleanup=cleanup)) for cleanup in (False, True))
            yield figures(raw, seams=seams), figures(clean, seams=seams)

    def loops(self) -> Iterator[tuple[Figures, Figures]]:
        for number, prompt in enumerate(PROMPTS * 3):
            request = Request([prompt], frames=[40 + 5 * number], seed=number, loop=True)
            raw, clean = (self.make(replace(request, cleanup=cleanup)) for cleanup in (False, True))
            seams = [turn * (raw.frames - 1) for turn in range(3)]
            yield figures(repeated(raw), seams=seams), figures(repeated(clean), seams=seams)

    def clips(self) -> Iterator[tuple[Figures, Figures]]:
        for path, clip in self.examples.items():
            file = path.with_suffix(".constraints.json")
            constraints = read_constraints(file, clip.skeleton) if file.exists() else []
            yield figures(clip, constraints), figures(clean_up(clip, constraints), constraints)

    def report(self, group: str) -> None:
        cases = list(self.groups()[group]())
        print(f"\n{group}, {len(cases)} cases: mean (lowest to highest), from the model alone and after clean-up")
        for name in dict.fromkeys(name for raw, _ in cases for name in raw):
            columns = np.array([[raw[name], clean[name]] for raw, clean in cases if name in raw]).T
            above = f"above 1: {(columns[0] > 1).sum()} and {(columns[1] > 1).sum()}" * name.startswith("seam")
            print(f"  {name:26}", *(f"{c.mean():7.2f} ({c.min():6.2f} to {c.max():6.2f})" for c in columns), above)
            if self.each:
                print("     ", *(f"{value:.2f}" for value in columns[1]))

    def report_time(self) -> None:
        seconds = []
        for count in (1, 10) * 3:
            started = time.process_time()
            self.make(Request((PROMPTS * 2)[:count], seconds=[6]))
            seconds.append(time.process_time() - started)
        short, long = min(seconds[::2]), min(seconds[1::2])
        print(f"\nProcessor time: {short:.2f} s for 6 s, {long:.2f} s for 60 s, {long / short:.1f} times as long")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model")
    parser.add_argument("--clips", type=Path)
    parser.add_argument("--only", nargs="+", metavar="GROUP")
    parser.add_argument("--each", action="store_true", help="also print each case's figure after clean-up")
    arguments = parser.parse_args()
    benchmark = DirectingBenchmark(arguments.model, arguments.clips, arguments.each)
    for group in arguments.only or [*benchmark.groups(), "time"]:
        benchmark.report_time() if group == "time" else benchmark.report(group)


if __name__ == "__main__":
    main()
