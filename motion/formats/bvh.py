"""BVH files as clips. Ours are in centimetres with Y up, and stand in a T-pose when all rotations are zero."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..clip import Clip, rested, with_fingers
from ..names import distinct, one_line
from ..rotations import Array, about, from_quaternions, from_rotation_vectors, inverse, rotate, unit
from ..skeleton import BUILT_IN, Skeleton, built_in, table
from . import bvh_text, upright
from .bvh_text import BvhNode
from .parts import assemble, text_lines
from .upright import END

_POSITION, _ROTATION = ["Xposition", "Yposition", "Zposition"], ["Zrotation", "Yrotation", "Xrotation"]
_SLIDE = 0.03  # Of the body's size. Less is a capture's noise.
_LONGEST_NAME = 900  # Bytes, so that its line can be read.


def read(path: Path, warn: Callable[[str], object]) -> Clip:
    clip = _as_written(*bvh_text.parse(text_lines(path)), warn)
    if known := _on_built_in(clip):
        return assemble(known.skeleton, known.rotations, known.root_positions, known.fps)
    return upright.stand(clip)


def _as_written(nodes: list[BvhNode], values: Array, fps: float, warn: Callable[[str], object]) -> Clip:
    """Make a clip in the file's own axes and units, whose root is the joint that carries the body."""
    rotations = np.tile(np.eye(3), (len(values), len(nodes), 1, 1))
    shifts = np.tile([node.offset for node in nodes], (len(values), 1, 1))
    columns = iter(values.T)
    for joint, node in enumerate(nodes):
        for channel, column in zip(node.channels, columns, strict=False):
            axis = "XYZ".index(channel[0])
            if channel.endswith("rotation"):
                rotations[:, joint] = rotations[:, joint] @ about(np.eye(3)[axis], np.radians(column))
            elif channel.endswith("position"):
                shifts[:, joint, axis] = column
        if not shifts[:, joint].any():  # Positions replace the OFFSET, but some programs fill them with zeros.
            shifts[:, joint] = node.offset

    parents, offsets = [node.parent for node in nodes], np.median(shifts, axis=0)
    moves = np.ptp(shifts, axis=0).max(-1) > 1e-3 * np.abs(offsets[1:]).max(initial=0)
    root, *body = _body(nodes, moves)
    joint = root
    while (joint := parents[joint]) >= 0:
        shifts[:, root] = shifts[:, joint] + rotate(rotations[:, joint], shifts[:, root])
        rotations[:, root] = rotations[:, joint] @ rotations[:, root]

    kept = [root, *(joint for joint in body if nodes[joint].name or offsets[joint].any() or joint in parents)]
    names = distinct((nodes[joint].name or nodes[parents[joint]].name + END for joint in kept), _LONGEST_NAME)
    offsets[root] = 0
    skeleton = Skeleton("custom", names, (-1, *(kept.index(parents[joint]) for joint in kept[1:])), offsets[kept])
    slides = np.abs(shifts[:, kept] - offsets[kept]).max((0, 2))[1:]
    if slides.max(initial=0) > _SLIDE * np.ptp(skeleton.rest_positions, axis=0).max():
        warn(f"{names[1 + slides.argmax()]} slides away from its parent. Only the hips can, so that is left out")
    return Clip(skeleton, rotations[:, kept], shifts[:, root], np.zeros((len(values), 4), bool), fps)


def _body(nodes: list[BvhNode], moves: Array) -> list[int]:
    """List the lowest node that travels and holds the whole body, and all below it.

    Files put a still or gliding Root above the hips, with IK handles beside them. A clip has one joint that travels.
    """
    parents = tuple(node.parent for node in nodes)
    rest = Skeleton("", ("",) * len(nodes), parents, np.array([node.offset for node in nodes])).rest_positions
    below = np.eye(len(nodes), dtype=bool)
    for joint in range(len(nodes) - 1, 0, -1):
        below[parents[joint]] |= below[joint]
    if parents.count(0) == 1 and nodes[0].name.lower() in ("root", "reference"):
        moves[1] |= len(nodes[1].channels) > 3  # Even in a single pose.

    def holds_body(joint: int) -> bool:
        if below[joint].mean() <= 0.4:
            return False
        above = below[:, joint]
        handles = above[list(parents)] & (below.sum(1) <= 2)  # One bone each, and often far from the body.
        others = ~above & ~below[handles].any(0)
        whole, part = np.ptp(rest[below[joint] | others], axis=0), np.ptp(rest[below[joint]], axis=0)
        return bool((whole - part)[whole.argsort()[1:]].max() <= 0.25 * whole.max())

    return np.flatnonzero(below[next(filter(holds_body, np.flatnonzero(moves)[::-1]), 0)]).tolist()


def _rest_poses(skeleton: Skeleton) -> Iterator[Array]:
    """Yield each rest pose that a built-in skeleton's files have, as world rotations. The first is a T-pose."""
    same = np.tile(np.eye(3), (len(skeleton), 1, 1))
    if skeleton is built_in("g1"):  # It rests with its arms down and its elbows bent.
        arms = same.copy()
        for side, sign in (("left", 1), ("right", -1)):
            arms[skeleton.names.index(f"{side}_shoulder_roll_skel")] = from_rotation_vectors([0, 0, sign * np.pi / 2])
            arms[skeleton.names.index(f"{side}_elbow_skel")] = from_rotation_vectors([np.pi / 2, 0, 0])
        yield skeleton.world_rotations(arms)
    yield same
    if skeleton is built_in("soma77"):
        yield inverse(from_quaternions(table("soma77")["seed_rest"]["global_offsets_xyzw"]))


def _on_built_in(clip: Clip) -> Clip | None:
    """Recognise a built-in skeleton by its names and the directions of its bones, in any of its rest poses."""
    names = clip.skeleton.names
    for known in map(built_in, sorted(BUILT_IN, reverse=True)):
        if set(known.names) != {name for name in names if not name.endswith(END)}:
            continue
        order = [names.index(name) for name in known.names]
        if [clip.skeleton.parents[joint] for joint in order[1:]] != [order[parent] for parent in known.parents[1:]]:
            continue
        skeleton = replace(known, name="custom", offsets=clip.skeleton.offsets[order])
        ordered = replace(clip, skeleton=skeleton, rotations=clip.rotations[:, order])
        for pose in _rest_poses(known):
            for turned in (ordered, upright.turned(ordered, upright.FROM_Z_UP)):
                found = rested(turned, inverse(pose))
                offsets = found.skeleton.offsets
                if (unit(offsets.ravel()) @ unit(known.offsets.ravel())) < 0.97:
                    continue
                scale = float(np.linalg.norm(known.offsets) / np.linalg.norm(offsets))
                if np.abs(offsets * scale - known.offsets).max() > 1e-3:  # The same joints on another body.
                    return upright.stand(found)
                return replace(upright.level(upright.scaled(found, scale)), skeleton=known)
    return None


def _zyx_angles(rotations: Array) -> Array:
    """Return angles [frames, joints, 3] that never jump, since programs interpolate between them."""
    z = np.arctan2(rotations[..., 1, 0], rotations[..., 0, 0])
    rest = inverse(about([0, 0, 1], z)) @ rotations  # This also holds in gimbal lock.
    y, x = np.arctan2(-rest[..., 2, 0], rest[..., 0, 0]), np.arctan2(-rest[..., 1, 2], rest[..., 1, 1])
    angles, twins = np.stack([z, y, x], -1), np.stack([z + np.pi, np.pi - y, x + np.pi], -1)
    swaps = np.cos(twins[1:] - angles[:-1]).sum(-1) > np.cos(angles[1:] - angles[:-1]).sum(-1)
    angles[1:] = np.where(np.cumsum(swaps, 0)[..., None] % 2, twins[1:], angles[1:])
    return np.unwrap(angles, axis=0)


def write(clip: Clip, path: Path) -> None:
    clip = with_fingers(clip)
    soma = clip.skeleton is built_in("soma77")
    clip = upright.scaled(rested(clip, next(_rest_poses(clip.skeleton))), 100)
    skeleton = clip.skeleton
    names = distinct((re.sub(r"[\s{}]+", "_", one_line(name)) or "_" for name in skeleton.names), _LONGEST_NAME)
    angles = np.degrees(_zyx_angles(clip.rotations))
    # NVIDIA's tools expect a still Root above SOMA's hips.
    nodes = [BvhNode("Root", -1, channels=_POSITION + _ROTATION)] * soma
    columns = [np.zeros((clip.frames, 6))] * soma + [clip.root_positions]

    standing = np.array([0, -skeleton.rest_positions[:, 1].min(), 0])
    waiting = [(0, len(nodes) - 1)]
    while waiting:
        joint, parent = waiting.pop()
        index, offset = len(nodes), skeleton.offsets[joint]
        children = [child for child, other in enumerate(skeleton.parents) if other == joint]
        if joint and not children and names[joint] == names[skeleton.parents[joint]] + END:
            nodes.append(BvhNode("", parent, offset))
            continue
        nodes.append(BvhNode(names[joint], parent, offset if joint else standing, _POSITION * (not joint) + _ROTATION))
        columns.append(angles[:, joint])
        waiting += [(child, index) for child in reversed(children)]
        if not children:
            nodes.append(BvhNode("", index, unit(offset)))

    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(line + "\n" for line in bvh_text.lines(nodes, np.concatenate(columns, 1), clip.fps))
