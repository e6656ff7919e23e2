"""G1's joints are hinges with limits, so its poses are found as angles."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ..clip import Clip, with_rotations
from ..rotations import Array, about, from_quaternions, inverse, rotate, to_rotation_vectors, twist_angles
from ..skeleton import built_in, table

_ROUNDS = 12
_DAMPING = 0.02  # m
_LEVER = 0.1  # m: how a radian of the last joint's rotation weighs against its position.
_MARGIN = 1e-4  # Radians inside each limit, so that rounding in a file cannot cross it.


@dataclass(frozen=True, eq=False)
class Chain:
    """Hinges that follow one another: a leg, the waist or an arm."""

    joints: list[int]
    axes: Array
    rests: Array
    limits: Array  # [2, hinges]

    def angles(self, rotations: Array) -> Array:
        """[frames, hinges], from a whole body's local rotations."""
        return twist_angles(inverse(self.rests) @ rotations[:, self.joints], self.axes).clip(*self.limits)

    def rotations(self, angles: Array) -> Array:
        return self.rests @ about(self.axes, angles)

    def fit(self, clip: Clip, places: dict[int, Array], turn: Array) -> Array:
        """Local rotations that bring joints to `places` [frames, 3] and give the last the world rotation `turn`."""
        angles = self.angles(clip.rotations)
        for _ in range(_ROUNDS):
            positions, world = self._place(clip, angles)
            axes = rotate(world, self.axes)
            slopes, misses = [_LEVER * axes], [_LEVER * to_rotation_vectors(turn @ inverse(world[:, -1]))]
            for joint, place in places.items():
                at = positions[:, self.joints.index(joint)]
                slopes.append(np.cross(axes, at[:, None] - positions) * (np.array(self.joints) < joint)[:, None])
                misses.append(place - at)
            slope, miss = np.concatenate(slopes, -1), np.concatenate(misses, -1)[..., None]
            if np.abs(miss).max() < 1e-6:
                break
            push = (slope @ miss)[..., 0]
            stopped = np.abs(angles - np.where(push < 0, *self.limits)) < _MARGIN
            slope = slope * ~stopped[..., None]
            # Damping that grows with the miss keeps a limb calm where its goal is out of reach.
            damping = (_DAMPING**2 + (miss**2).sum(1, keepdims=True)) * np.eye(len(self.joints))
            step = np.linalg.solve(slope @ inverse(slope) + damping, slope @ miss)[..., 0]
            angles = (angles + step).clip(*self.limits)
        return self.rotations(angles)

    def _place(self, clip: Clip, angles: Array) -> tuple[Array, Array]:
        base, local = clip.skeleton.parents[self.joints[0]], self.rotations(angles)
        positions, world = [clip.positions[:, base]], [clip.world_rotations[:, base]]
        for number, joint in enumerate(self.joints):
            positions.append(positions[-1] + world[-1] @ clip.skeleton.offsets[joint])
            world.append(world[-1] @ local[:, number])
        return np.stack(positions[1:], 1), np.stack(world[1:], 1)


@cache
def chains() -> dict[int, Chain]:
    """G1's chains, keyed by their last joint. The waist comes before the arms."""
    parents, lines = built_in("g1").parents, [[table("g1")["hinges"][0]]]
    for hinge in table("g1")["hinges"][1:]:
        if parents[hinge["joint"]] != lines[-1][-1]["joint"] or "shoulder_pitch" in hinge["name"]:
            lines.append([])
        lines[-1].append(hinge)
    return {
        line[-1]["joint"]: Chain(
            [hinge["joint"] for hinge in line],
            np.array([hinge["axis"] for hinge in line], float),
            from_quaternions([hinge["rest_xyzw"] for hinge in line]),
            (np.array([hinge["range"] for hinge in line]) + np.array([_MARGIN, -_MARGIN])).T,
        )
        for line in lines
    }


def limited(clip: Clip) -> Clip:
    """Remove the rotations that a G1's hinges cannot make. Other skeletons are returned unchanged."""
    if clip.skeleton is not built_in("g1"):
        return clip
    rotations = np.tile(np.eye(3), (*clip.rotations.shape[:2], 1, 1))
    rotations[:, 0] = clip.rotations[:, 0]
    for chain in chains().values():
        rotations[:, chain.joints] = chain.rotations(chain.angles(clip.rotations))
    return replace(clip, rotations=rotations)


def fitted(clip: Clip) -> Clip:
    """As `limited`, but the hinges make up for the removed rotations, so that the limbs stay where they were."""
    result = limited(clip)
    if result is clip:
        return clip
    for end, chain in chains().items():
        places = {joint: clip.positions[:, joint] for joint in {chain.joints[len(chain.joints) // 2], end}}
        result = with_rotations(result, chain.joints, chain.fit(result, places, clip.world_rotations[:, end]))
    return result
