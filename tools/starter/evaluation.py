"""Measure the judge on recordings, and the model on prompts and constraints. Each function prints a Markdown table."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ...motion.rotations import Array
from . import measures as m
from .cases import Case, Maker, constraint_cases, joints_of
from .judge import RULES, shows
from .mocap import recordings
from .sheets import contact_sheet
from .wording import unseen_prompts

FLAT_FOOT, SUNK = 0.02, 0.01  # The height of a flat foot's toe joint, and how far below it counts as in the floor.
# The short phrases of the recordings that are meant to show each of the judge's actions.
PHRASES = {
    "walk": "walk forward",
    "run": "(run|jog) forward",
    "backward": "walk backward",
    "sideways_left": "(walk|sidestep) sideways to the left",
    "sideways_right": "(walk|sidestep) sideways to the right",
    "turn_left": "turn left( in place)?",
    "turn_right": "turn right( in place)?",
    "walk_turn_left": "walk forward and turn left",
    "walk_turn_right": "walk forward and turn right",
    "jump": "jump straight up|high jump|jump up and down",
    "crouch": "crouch( down| idle)?|squats",
    "sit": "sit down",
    "kick": "(front|side|roundhouse|right) kick|kicking",
    "punch": "boxing|punch|left punches|punch combo",
    "wave": "wave",
    "crawl": "crawl",
    "dance": "dancing|salsa|charleston|(twist|hip hop|silly) dance",
    "stand": "(standing )?idle",
    "bow": "bow",
    "lie": "lie down|lying down",
}


def _row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def _head(*titles: str) -> None:
    print()
    _row(*titles)
    _row(*["---"] * len(titles))


def _mean_acceleration(clips: Iterable[Array]) -> float:
    return float(np.mean([m.acceleration(joints).mean() for joints in clips]))


def real_clips(folder: Path, action: str) -> list[Array]:
    return [each.clip.positions for each in recordings(folder) if re.fullmatch(PHRASES[action], each.phrase)]


def measure_judge(folder: Path) -> None:
    """How often each rule accepts the recordings of its action, and those of the other actions."""
    real, own, others = {action: real_clips(folder, action) for action in RULES}, [], []
    _head("Action", "Recordings", "Accepted", "Others accepted")
    for action, clips in real.items():
        own.append(np.mean([shows(action, joints) for joints in clips]))
        rest = [some for name, some in real.items() if name != action]
        others.append(np.mean([np.mean([shows(action, joints) for joints in some]) for some in rest]))
        _row(action, len(clips), f"{own[-1]:.0%}", f"{others[-1]:.1%}")
    _row("mean", "", f"{np.mean(own):.0%}", f"{np.mean(others):.1%}")


def measure_actions(make: Maker, folder: Path, group: str, seeds: int, frames: int, sheet: Path | None = None) -> None:
    """Run each unseen prompt with each seed. `sheet` gets the first clip of every action, right or wrong."""
    _head(
        "Action", "Right", "Acceleration, m/s²", "Recordings", "Ratio", "Lowest foot, cm", "In the floor", "Slide, cm/s"
    )
    figures, wrong, rows = [], [], []

    def report(name: str, right: float, made: float, real: float, height: float, sunk: float, slide: float) -> None:
        motion = f"{made:.1f}", f"{real:.1f}", f"{made / real:.2f}"
        _row(name, f"{right:.1%}", *motion, f"{100 * height:.1f}", f"{sunk:.1%}", f"{100 * slide:.1f}")

    for action, prompts in unseen_prompts(group).items():
        cases = [Case([prompt], seed, frames) for prompt in prompts for seed in range(seeds)]
        clips = make(cases)
        made = [joints_of(clip) for clip in clips]
        right = np.array([shows(action, joints) for joints in made]).reshape(len(prompts), seeds)
        heights = np.concatenate([m.clearance(joints) for joints in made]) - FLAT_FOOT
        slide = np.mean([m.slide(joints, clip.contacts) for joints, clip in zip(made, clips, strict=True)])
        accelerations = _mean_acceleration(made), _mean_acceleration(real_clips(folder, action))
        figures.append(np.array([right.mean(), *accelerations, np.median(heights), (heights < -SUNK).mean(), slide]))
        report(action, *figures[-1])
        wrong += [f"{text!r} {(~each).sum()}" for text, each in zip(prompts, right, strict=True) if not each.all()]
        rows.append((prompts[0], made[0]))
    report("mean", *np.mean(figures, 0))
    print("\nWrong seeds:", "; ".join(wrong) or "none")
    if sheet:
        contact_sheet(rows, sheet)


def measure_constraints(make: Maker, folder: Path, count: int) -> None:
    """A case pops if its highest acceleration within two frames of a key is above that of all its other frames."""
    _head(
        "Constraint",
        "Miss, cm",
        "Worst case",
        "Slide, cm/s",
        "Acceleration at keys, m/s²",
        "Elsewhere",
        "Pops",
        "Right",
    )
    for kind, cases in constraint_cases(folder, count).items():
        misses, slides, at_keys, elsewhere, right = [], [], [], [], []
        for case, clip in zip(cases, make(cases), strict=True):
            joints = joints_of(clip)
            misses += [100 * case.miss(joints).mean()] if case.miss else []
            right += [case.right(joints)] if case.right else []
            slides.append(100 * m.slide(joints, clip.contacts))
            near = (np.abs(np.arange(1, len(joints) - 1)[:, None] - np.array(case.keys)) <= 2).any(1)
            at_keys += [m.acceleration(joints)[near]] if case.keys else []
            elsewhere.append(m.acceleration(joints)[~near])
        pops = sum(keyed.max() > rest.max() for keyed, rest in zip(at_keys, elsewhere, strict=False))
        _row(
            kind,
            *([f"{np.mean(misses):.1f}", f"{max(misses):.1f}"] if misses else ["", ""]),
            f"{np.mean(slides):.1f}",
            f"{np.concatenate(at_keys).mean():.1f}" if at_keys else "",
            f"{np.concatenate(elsewhere).mean():.1f}",
            f"{pops} of {count}" if at_keys else "",
            f"{sum(right)} of {count}" if right else "",
        )


def measure_precision(exact: Maker, fast: Maker, group: str, frames: int) -> None:
    """The distance between the joints of the two precisions, for the first prompt of every action."""
    cases = [Case(prompts[:1], 0, frames) for prompts in unseen_prompts(group).values()]
    apart = 1000 * np.array(
        [m.length(joints_of(a) - joints_of(b)) for a, b in zip(exact(cases), fast(cases), strict=True)]
    )
    _head("Clips", "Mean, mm", "Worst clip's mean", "Worst joint")
    _row(len(cases), f"{apart.mean():.2f}", f"{apart.mean((1, 2)).max():.2f}", f"{apart.max():.1f}")
