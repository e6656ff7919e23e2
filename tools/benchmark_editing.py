"""Measures the accuracy of edits, on clips and on characters that play them.

    python -m kinemime.tools.benchmark_editing CLIP.npz ... [--rig CHARACTER ...] [--seeds N]

With no `--seeds` the starter is not run. The stance is the first frame of the first clip.
"""

import argparse
import math
import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Object

from .. import animate, edit, generate, load
from ..motion import gaits
from ..motion.clip import Clip
from ..motion.rotations import Array, about, twist_angles
from ..motion.splicing import LEVEL, UP, headings, wrapped
from ..retarget.roles.anatomy import main_roles
from ..retarget.source import SourceMotion
from ..scene.actions.sampling import SampledAction
from ..scene.files import importing
from ..scene.rigs.spaces import CharacterSpace
from ..scene.takes import take_list

GAITS = {"walks": (1.2, 1.1), "runs": (3.0, 0.7)}  # Metres a second, and seconds.
WAYS = {0: "forward", 45: "forward", 90: "sideways to the left", 180: "backward", -90: "sideways to the right"}
ACTIONS = ("waves", "throws punches", "jumps", "walks forward", "kicks", "stands still")
Figures = dict[str, list[float]]


def ends(joints: Array, hips: Array) -> Array:
    """[2, joints, 3]: the first and last pose, from the floor under the first joint and with the hips facing ahead."""
    turns = about(UP, -twist_angles(hips[[0, -1]], UP))
    return (joints[[0, -1]] - joints[[0, -1], :1] * LEVEL) @ turns.swapaxes(1, 2)


def stance_figures(figures: Figures, label: str, takes: Iterable[tuple[Array, Array]]) -> None:
    """Each take is its joints [frames, joints, 3] and its hips' turns. A pop is the jolt where it joins a held pose."""
    poses: list[Array] = []
    for joints, hips in takes:
        poses.extend(ends(joints, hips))
        jolts = np.linalg.norm(np.diff(np.pad(joints, ((1, 1), (0, 0), (0, 0)), "edge"), 2, axis=0), axis=-1).mean(1)
        figures[f"stance {label}: jolt at an end, over the most elsewhere"].append(
            jolts[[0, -1]].max() / jolts[1:-1].max()
        )
    gaps = np.linalg.norm(np.array(poses) - poses[0], axis=-1).max(1)
    figures[f"stance {label}: ends from one another, mm"].extend(1000 * gaps[1:])


def played(armature: Object) -> tuple[Array, Array]:
    """The body's joints on every frame, with the wrists last, and the turns of its hips."""
    space = CharacterSpace.of(armature)
    recording = SampledAction.whole(armature, space)
    roles = sorted(main_roles(space.figure.bones), key=lambda role: role.endswith("hand"))
    return np.stack([recording.place(space, role)[1] for role in roles], 1), recording.place(space, "hips")[0]


def near_shoulder(clip: Clip, frame: int) -> Array:
    body = SourceMotion(clip)
    return 0.3 * body.position("right.upper_arm")[frame] + 0.7 * body.position("right.hand")[frame]


def on_clips(figures: Figures, clips: Sequence[Clip]) -> None:
    for clip in clips:
        twice = edit(edit(clip, mirror=True), mirror=True)
        figures["mirrored twice, clips, mm"].append(1000 * np.abs(twice.positions - clip.positions).max())
        place, shoulder = near_shoulder(clip, 60), SourceMotion(clip).position("right.upper_arm")[50:71]
        wrist = SourceMotion(edit(clip, pin_right=place, pin_range=(50, 70))).position("right.hand")[50:71]
        within = np.linalg.norm(shoulder - place, axis=-1) < 0.55
        figures["pin, clips, mm"].append(1000 * np.linalg.norm(wrist - place, axis=-1)[within].max())
        x, _, z = gaits.velocity_of(edit(clip, loop=True))
        if math.hypot(x, z) > 0.5:
            speed, degrees = 1.2 * math.hypot(x, z), math.degrees(math.atan2(x, z)) + 20
            loop_figures(
                figures, "loops of clips", edit(clip, loop=True, loop_speed=speed, direction=degrees), speed, degrees
            )
    settled = (edit(clip, stance=clips[0]) for clip in clips)
    stance_figures(figures, "on clips", ((clip.positions, clip.rotations[:, 0]) for clip in settled))


def on_rig(figures: Figures, armature: Object, clips: Sequence[Clip]) -> None:
    space, prop, settled = CharacterSpace.of(armature), bpy.data.objects.new("Prop", None), []
    bpy.context.scene.collection.objects.link(prop)
    for clip in clips:
        take = animate(armature, clip)
        joints, recording = played(armature)[0], SampledAction.whole(armature, space)
        edit(armature, mirror=True)
        edit(armature, mirror=True)
        figures["mirrored twice, rigs, mm"].append(1000 * np.abs(played(armature)[0] - joints).max())

        take_list.assign(armature, take)
        shoulder = recording.place(space, "right.upper_arm")[1]
        arm = sum(np.linalg.norm(space.figure.segment(f"right.{part}")) for part in ("upper_arm", "forearm"))
        places = shoulder + arm * (0.3 * np.sin(np.arange(len(joints))[:, None] / [7, 9, 11]) + [0, -0.2, 0.5])
        for frame, place in enumerate(places, 1):
            prop.location = space.to_scene(place)
            prop.keyframe_insert("location", frame=frame)
        edit(armature, pin_right=prop, pin_range=(31, 120))
        figures["pin, rigs, mm"].append(
            1000 * np.linalg.norm(played(armature)[0][:, -1] - places, axis=-1)[30:120].max()
        )

        animate(armature, edit(clip, stance=clips[0], rig=armature))
        settled.append(played(armature))
    stance_figures(figures, "on rigs", settled)


def loop_figures(figures: Figures, label: str, loop: Clip, speed: float, degrees: float) -> None:
    x, _, z = gaits.velocity_of(loop)
    turn = float(wrapped(math.atan2(x, z) - np.unwrap(headings(loop)).mean() - math.radians(degrees)))
    held = loop.contacts[1:] & loop.contacts[:-1]
    slide = np.linalg.norm(np.diff(SourceMotion(loop).feet, axis=0), axis=-1)[held].mean() * loop.fps
    figures[f"{label}: speed off, %"].append(100 * abs(math.hypot(x, z) / speed - 1))
    figures[f"{label}: direction off, from the hips' mean heading, degrees"].append(abs(math.degrees(turn)))
    figures[f"{label}: slide of planted feet, cm/s"].append(100 * slide)
    figures[f"{label}: begin as the left foot lands"].append(
        int(loop.contacts[0, :2].any() > loop.contacts[-2, :2].any())
    )


def with_starter(figures: Figures, stance: Clip, seed: int) -> None:
    starter = partial(generate, model="starter", threads=1, seed=seed)
    for gait, (speed, seconds) in GAITS.items():
        for degrees, words in WAYS.items():
            asked = speed * (1 if abs(degrees) < 90 else 0.6)
            loop = starter(f"a person {gait} {words}", seconds=seconds, loop=True, speed=asked, direction=degrees)
            loop_figures(figures, "generated loops", loop, asked, degrees)
    made = (starter(f"a person {action}", seconds=3, stance=stance) for action in ACTIONS)
    stance_figures(figures, "generated", ((clip.positions, clip.rotations[:, 0]) for clip in made))


def speed_on_rig(figures: Figures, armature: Object) -> None:
    animate(armature, generate("a person walks", model="starter", seconds=1.1, loop=True, speed=0.8, rig=armature))
    hips = played(armature)[0][:, 0]
    speed = float(np.linalg.norm(hips[-1] - hips[0])) * 30 / (len(hips) - 1)
    figures["generated loops on rigs: speed off, %"].append(100 * abs(speed / 0.8 - 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, nargs="+")
    parser.add_argument("--rig", type=Path, nargs="+", default=[])
    parser.add_argument("--seeds", type=int, default=0)
    arguments, figures = parser.parse_args(), defaultdict[str, list[float]](list)
    clips = [load(path) for path in arguments.clips]
    on_clips(figures, clips)
    for path in arguments.rig:
        armature = importing.open_armature(path)
        importing.set_rate(bpy.context.scene, 30)
        on_rig(figures, armature, clips)
        if arguments.seeds:
            speed_on_rig(figures, armature)
    for seed in range(arguments.seeds):
        with_starter(figures, clips[0], seed)
    for name, values in figures.items():
        print(f"{name}: mean {np.mean(values):.4f}, most {np.max(values):.4f}, of {len(values)}")


if __name__ == "__main__":
    main()
    sys.stdout.flush()
    os._exit(0)  # bpy can hang while Python shuts down.
