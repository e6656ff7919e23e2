"""Measures Append, Push to NLA and exact turns on the skinned meshes, as Blender plays them.

python -m kinemime.tools.benchmark_joining CACHE [CHARACTER ...]

CACHE is the folder that `benchmark_scene` makes. The takes come from the starter model, and are kept there.
"""

import os
import sys
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Action, Object

from .. import edit, generate, save
from ..motion import formats
from ..motion.clip import Clip
from ..motion.rotations import Array
from ..scene.takes import take_list
from ..scene.takes.lining_up import lined_up
from ..scene.takes.play import play
from . import benchmark_scene
from .benchmark_ground import foot_rows
from .benchmark_scene import CHARACTERS, FPS, PlayedSkin

ACTIONS = ("walks forward", "runs forward", "stands still", "waves", "jumps", "turns left", "walks backward")
_CASES = 3  # Of each kind, for each character.
_DOWN, _SWINGING = 0.01, 50  # m and cm/s. A sole that is so near the floor is planted, unless it is so fast.


def clips(cache: Path) -> list[Clip]:
    paths = [cache / f"{action}.npz" for action in ACTIONS]
    for action, path in zip(ACTIONS, paths, strict=True):
        if not path.exists():
            save(generate(f"a person {action}", seconds=3, seed=1, model="starter"), path)
    return list(map(formats.read, paths))


class Trials:
    """Each gives the slide in cm/s, the takes' own, the largest acceleration over theirs, and for a turn its error."""

    def __init__(self, armature: Object) -> None:
        self._armature, self._skin = armature, PlayedSkin(armature)
        self._rows, self._own = foot_rows(self._skin), dict[Clip, tuple[Action, Array, Array]]()

    def append(self, first: Clip, second: Clip) -> list[float]:
        action = self._assign(second)
        self._assign(first)
        last = round(edit(self._armature, append=action).frame_range[1])
        return self._scores(range(max(first.frames - 50, 1), min(first.frames + 35, last)), first, second)

    def push(self, first: Clip, second: Clip) -> list[float]:
        action, animation = self._assign(second), self._armature.animation_data
        take_list.push_to_nla(self._armature, self._assign(first), 1)
        take_list.assign(self._armature, action)
        strip = take_list.push_to_nla(self._armature, lined_up(self._armature, first.frames + 1), first.frames + 1)
        scores = self._scores(range(first.frames - 10, min(first.frames + 50, round(strip.frame_end))), first, second)
        for track in list(animation.nla_tracks):
            animation.nla_tracks.remove(track)
        return scores

    def turn(self, clip: Clip, degrees: float) -> list[float]:
        self._assign(clip)
        edit(self._armature, turn=degrees)
        error = (self._heading(clip.frames) - self._heading(1) - degrees + 180) % 360 - 180
        return [*self._scores(range(1, clip.frames + 1), clip), abs(error)]

    def _assign(self, clip: Clip) -> Action:
        if clip not in self._own:
            action = play(self._armature, clip, "hips").action
            self._own[clip] = action, *self._skin.play(range(1, clip.frames + 1), self._rows)
        take_list.assign(self._armature, self._own[clip][0])
        return self._own[clip][0]

    def _scores(self, frames: range, *sources: Clip) -> list[float]:
        own = [self._own[clip][1:] for clip in sources]
        feet, joints = self._skin.play(frames, self._rows)
        floor = np.median(np.concatenate([each[..., 2].min((1, 2)) for each, _ in own]))
        ours, *theirs = (_slide(each, floor) for each in (feet, *(a for a, _ in own)))
        return [ours, np.nanmax(theirs), _hardest(joints) / max(_hardest(each) for _, each in own)]

    def _heading(self, frame: int) -> float:
        bpy.context.scene.frame_set(frame)
        bones, roles = self._armature.pose.bones, self._skin.roles
        left, right = (self._armature.matrix_world @ bones[roles[f"{side}.thigh"]].head for side in ("left", "right"))
        return float(np.degrees(np.arctan2(left.y - right.y, left.x - right.x)))


def _slide(feet: Array, floor: float) -> float:
    """In cm/s, of the stillest part of each planted foot [frames, 2, points, 3]."""
    speeds = 100 * FPS * np.linalg.norm(np.diff(feet[..., :2], axis=0), axis=-1).min(-1)
    is_down = feet[..., 2].min(-1) < floor + _DOWN
    return float(speeds[is_down[1:] & is_down[:-1] & (speeds < _SWINGING)].mean())


def _hardest(joints: Array) -> float:
    return float(np.linalg.norm(np.diff(joints, 2, 0), axis=-1).max() * FPS**2)


def main(cache: Path, names: list[str]) -> None:
    takes, found = clips(cache), dict[str, list[list[float]]]()
    for name in names:
        trials, random = Trials(benchmark_scene.load(cache, name)), np.random.default_rng(CHARACTERS.index(name))
        chosen = random.choice(len(takes), _CASES, replace=False)
        for a, b in zip(chosen, np.roll(chosen, 1), strict=True):
            degrees = float(random.choice([-180, -135, -90, -45, 30, 90, 135, 180]))
            for kind, scores in (
                ("Append", trials.append(takes[a], takes[b])),
                ("Push to NLA", trials.push(takes[a], takes[b])),
                ("Turn", trials.turn(takes[a], degrees)),
            ):
                print(
                    name, kind, ACTIONS[a], degrees if kind == "Turn" else ACTIONS[b], np.round(scores, 2), flush=True
                )
                found.setdefault(kind, []).append(scores)
    for kind, cases in found.items():
        print(kind, "median", np.median(cases, 0).round(2), "worst", np.max(cases, 0).round(2))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or list(CHARACTERS))
    os._exit(0)  # The bpy module can hang while Python shuts down.
