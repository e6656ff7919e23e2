"""Measures picking props up, and handshakes: the tables of docs/internals/benchmarks.md.

python -m kinemime.tools.benchmark_props props|handshakes CACHE [CHARACTER ...]

CACHE is that of `benchmark_scene`. Each case puts a prop on a table, a shelf or the floor near a character that the
starter has standing or waving. Distances are from the mesh as Blender plays it to the prop's own triangles.
"""

import os
import sys
import time
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Object
from mathutils.bvhtree import BVHTree

from .. import body, edit
from ..motion.clip import Clip
from ..motion.rotations import Array
from ..scene.takes.play import play
from . import benchmark_ground, benchmark_scene
from .benchmark_looking import generated
from .benchmark_scene import CHARACTERS, PlayedSkin, acceleration_ratio, add_boxes, add_mesh

PROMPTS = ("a person stands still", "a person talks", "a person waves")
HELD, FRAMES, _CASES = (55, 145), 200, 3
_BALL = np.linspace(0.05, np.pi - 0.05, 12)
# Outlines that are turned on a lathe, as radius and height, each with its number of sides.
PROPS = {
    "cup": ([(0.033, 0), (0.04, 0.11), (0.036, 0.11), (0.03, 0.01)], 24),
    "bottle": ([(0.036, 0), (0.036, 0.17), (0.014, 0.23), (0.014, 0.28)], 20),
    "ball": (0.05 * np.column_stack([np.sin(_BALL), 1 - np.cos(_BALL)]), 20),
    "carton": ([(0.048, 0), (0.048, 0.19)], 4),
    "crate": ([(0.19, 0), (0.19, 0.22)], 4),
}
PLACES = {"table": 0.55, "low table": 0.3, "floor": 0.0, "shelf": 0.8}  # Heights, as shares of the shoulders'.


def add_prop(kind: str, size: float = 1.0) -> Object:
    outline, sides = PROPS[kind]
    angles = (np.arange(sides) + 0.5) * 2 * np.pi / sides
    points = [(radius * np.cos(a), radius * np.sin(a), z) for radius, z in outline for a in angles]
    rings = np.arange(len(points)).reshape(-1, sides)
    walls = np.stack([rings[:-1], np.roll(rings[:-1], -1, 1), np.roll(rings[1:], -1, 1), rings[1:]], -1).reshape(-1, 4)
    caps = [(ring[0], ring[n], ring[n + 1]) for ring in (rings[0, ::-1], rings[-1]) for n in range(1, sides - 1)]
    return add_mesh("Prop", size * np.array(points), np.concatenate([walls[:, :3], walls[:, [0, 2, 3]], caps]))


def add_set(skin: PlayedSkin, kind: str, place: str, seed: int) -> tuple[Object, Object]:
    """The prop, and what it stands on. Both are sized and placed by the character's arm."""
    random, armature = np.random.default_rng(seed), skin.armature
    bpy.context.scene.frame_set(HELD[0])
    top, middle, wrist, other = (
        np.array(armature.matrix_world @ armature.pose.bones[skin.roles[role]].head)
        for role in ("left.upper_arm", "left.forearm", "left.hand", "right.upper_arm")
    )
    arm, floor = np.linalg.norm([top - middle, middle - wrist], axis=-1).sum(), skin.vertices()[:, 2].min()
    height, prop = PLACES[place] * (top[2] - floor), add_prop(kind)
    x, y = (top + other)[:2] / 2 + arm * np.array([random.uniform(-0.4, 0.4), -random.uniform(0.95, 1.25)])
    edge = y + np.max(PROPS[kind][0], axis=0)[0] + 0.04
    table = add_boxes("Table", [((x - 0.5, edge - 0.7, floor + height - 0.04), (x + 0.5, edge, floor + height))])
    prop.location, prop.rotation_euler.z = (x, y, floor + height), random.uniform(-0.3, 0.3)
    bpy.context.view_layer.update()
    return prop, table


def distances(item: Object, points: Array) -> Array:
    """[points], negative inside the object's mesh."""
    tree = BVHTree.FromObject(item, bpy.context.evaluated_depsgraph_get())
    matrix = np.array(item.matrix_world.inverted())
    points = points @ matrix[:3, :3].T + matrix[:3, 3]
    found = [tree.find_nearest(point) for point in points.tolist()]
    away, normals = points - [each[0] for each in found], np.array([each[1] for each in found])
    lengths = np.linalg.norm(away, axis=-1)
    return np.where((away * normals).sum(-1) < -0.9 * lengths, -lengths, lengths)


def measured(skin: PlayedSkin, clip: Clip, prop: Object, table: Object) -> tuple[list[float], tuple[str, ...]]:
    """In cm: the palm's gap, the median and the widest fingertip's, the depth in the prop and in the table, and the
    prop's largest step as it is taken and left. Then the slide, the acceleration, and the seconds for the whole take.

    The character is playing the plain clip.
    """
    frames, parts, feet = range(1, FRAMES + 1), skin.parts(), benchmark_ground.foot_rows(skin)
    plain = skin.joints(frames)
    some = [*range(HELD[0] - 29, HELD[0] + 12, 5), *range(HELD[1] - 9, HELD[1] + 32, 5)]
    soles, start = skin.play(some, feet)[0], time.process_time()
    asked = edit(clip, rig=skin.armature, pick_up=prop.name, pick_up_range=HELD)
    warnings = play(skin.armature, asked, "hips").report.warnings
    seconds = time.process_time() - start
    is_hand = np.array([part.count(".") == 2 or part.endswith(("hand", "palm")) for part in parts])
    is_hand &= np.concatenate([np.full(len(item.data.vertices), not item.parent_bone) for item in skin.meshes])
    inside, slid, gaps = np.zeros(2), [], np.zeros(3)
    for frame, sole in zip(some, soles, strict=True):
        points = skin.play([frame])[0][0]
        slid.append(points[feet] - sole)
        inside = np.maximum(inside, [-distances(item, points[is_hand][::3]).min() for item in (prop, table)])
        if frame == HELD[0] + 11:
            gaps = _gaps(distances(prop, points[is_hand]), parts[is_hand])
    steps = []
    for frame in (HELD[0], HELD[1] + 1):
        places = [
            bpy.context.scene.frame_set(at) or np.array(prop.matrix_world.translation) for at in (frame, frame + 1)
        ]
        steps.append(np.linalg.norm(places[1] - places[0]))
    slide = np.linalg.norm(np.diff(slid, axis=0), axis=-1).mean(-1).max() * benchmark_scene.FPS / 5
    lengths = 100 * np.array([*gaps, *inside, max(steps), slide])
    return [*lengths, acceleration_ratio(skin.joints(frames), plain), seconds], warnings


def _gaps(gaps: Array, parts: Array) -> Array:
    """Of the hands that are on the prop."""
    nearest = {part: np.abs(gaps[parts == part].min()) for part in np.unique(parts)}
    palms = {x: min(nearest.get(f"{x}.{part}", 9) for part in ("hand", "palm")) for x in ("left", "right")}
    sides = [side for side, gap in palms.items() if gap < max(min(palms.values()) + 1e-9, 0.04)]
    tips = [gap for part, gap in nearest.items() if part.endswith(".3") and part.startswith(tuple(sides))] or [0]
    return np.array([max(palms[side] for side in sides), np.median(tips), max(tips)])


def handshake(skin: PlayedSkin, clip: Clip, seed: int) -> tuple[list[float], tuple[str, ...]]:
    """A second person offers a hand. Return the widest gap between the palms in cm, and the acceleration."""
    from scipy.spatial import cKDTree

    frames, random, other = range(1, FRAMES + 1), np.random.default_rng(seed), body(detail="low")
    plain, angle = skin.joints(frames), random.uniform(-0.3, 0.3)
    other.location = plain[HELD[0], 0] * [1, 1, 0] + random.uniform(0.85, 1.0) * np.array(
        [np.sin(angle), -np.cos(angle), 0]
    )
    other.location.z, other.rotation_euler.z = skin.vertices()[:, 2].min(), angle + np.pi
    play(
        other,
        edit(generated(PROMPTS[0], FRAMES), rig=other, shake_hands=skin.armature.name, shake_hands_range=HELD),
        "hips",
    )
    asked = edit(clip, rig=skin.armature, shake_hands=other.name, shake_hands_range=HELD)
    warnings = play(skin.armature, asked, "hips").report.warnings
    some = range(HELD[0] + 1, HELD[1] + 2, 15)
    ours, theirs = (
        x.play(some, np.isin(x.parts(), ("right.hand", "right.palm")))[0] for x in (skin, PlayedSkin(other))
    )
    gap = max(cKDTree(a).query(b)[0].min() for a, b in zip(ours, theirs, strict=True))
    return [100 * gap, acceleration_ratio(skin.joints(frames), plain)], warnings


def main(what: str, cache: str, *chosen: str) -> None:
    results = []
    for name in chosen or CHARACTERS:
        for seed in range(_CASES * CHARACTERS.index(name), _CASES * (CHARACTERS.index(name) + 1)):
            skin, clip = PlayedSkin(benchmark_scene.load(Path(cache), name)), generated(PROMPTS[seed % 3], FRAMES)
            kind, place = list(PROPS)[seed % len(PROPS)], list(PLACES)[seed % len(PLACES)]
            play(skin.armature, clip, "hips")
            if what == "props":
                figures, warnings = measured(skin, clip, *add_set(skin, kind, place, seed))
            else:
                figures, warnings = handshake(skin, clip, seed)
            results.append(figures)
            case = f"{kind}, {place}" if what == "props" else PROMPTS[seed % 3]
            print(f"    {name}, {case}", *(f"{x:.2f}" for x in figures), *warnings, flush=True)
    lengths = "Palm | Fingertips | Widest | In the prop | In the table | Step | Slide"
    print(f"| Cases | {lengths} | Acceleration | Seconds |" if what == "props" else "| Cases | Palms | Acceleration |")
    print(f"| {len(results)} |", *(f"{np.median(x):.1f} ({x.max():.1f}) |" for x in np.transpose(results)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # The bpy module can hang while Python shuts down.
