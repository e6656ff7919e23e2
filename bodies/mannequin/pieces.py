"""Fits the cross-sections of sections.py to a humanoid skeleton."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ...motion.rotations import Array, unit
from ...motion.skeleton import Skeleton
from ...motion.warp import smoothstep
from . import sections
from .anatomy import Anatomy, Side
from .shapes import CORE, SHELL, Lathe, Piece, Section, blend

LEFT, UP, FORWARD = np.eye(3)


def _distance(a: Array, b: Array) -> float:
    return float(np.linalg.norm(a - b))


class MannequinPieces:
    """The pieces of one figure, about joints [joints, 3] that face +Z."""

    def __init__(self, skeleton: Skeleton, joints: Array, anatomy: Anatomy, lathe: Lathe) -> None:
        self.skeleton, self.joints, self.anatomy, self.lathe = skeleton, joints, anatomy, lathe
        self.small = Lathe(lathe.sides // 3, lathe.smoothing - 1)  # For fingers.
        left, right = anatomy.left, anatomy.right
        self.hips = (joints[left.hip] + joints[right.hip]) / 2
        self.shoulders = (joints[left.shoulder] + joints[right.shoulder]) / 2
        leg = _distance(joints[left.hip], joints[left.knee]) + _distance(joints[left.knee], joints[left.ankle])
        self.size = (leg + _distance(self.hips, self.shoulders)) / sections.LEG_AND_TRUNK
        breadth = _distance(joints[left.shoulder], joints[right.shoulder]) / sections.SHOULDER_WIDTH
        self.breadth = float(np.clip(breadth, 0.85 * self.size, 1.12 * self.size))

        arms = skeleton.lineage(left.shoulder), skeleton.lineage(right.shoulder)
        self.spine = [a for a, b in zip(*arms, strict=False) if a == b]
        ankle = float(joints[[left.ankle, right.ankle], 1].mean())
        if anatomy.ankle_height is not None:
            self.floor = ankle - anatomy.ankle_height
        elif left.toe is None:
            self.floor = ankle - 0.076 * self.size
        else:
            self.floor = min(ankle - 0.05 * self.size, float(joints[left.toe, 1]) - 0.015 * self.size)

    def pieces(self) -> Iterator[Piece]:
        yield from self._trunk()
        yield from self._head()
        for side, sign in ((self.anatomy.left, 1), (self.anatomy.right, -1)):
            yield from self._arm(side, sign)
            yield from self._leg(side, sign)
            yield from self._foot(side)

    def _along(self, chain: Sequence[int], vertices: Array, reach: float) -> dict[int, Array | float]:
        """Share vertices out by height among a chain of joints that goes upwards."""
        starts = np.maximum.accumulate(self.joints[list(chain[1:]), 1]).tolist()
        return blend(chain, starts, vertices[:, 1], reach * self.size)

    def _trunk(self) -> Iterator[Piece]:
        parts = (sections.PELVIS, SHELL), (sections.WAIST, CORE), (sections.BELLY, SHELL), (sections.CHEST, SHELL)
        lathe = Lathe(self.lathe.sides * 4 // 3, self.lathe.smoothing)
        for drawing, material in parts:
            vertices, faces = lathe.loft(self.hips, self.shoulders, FORWARD, drawing, self.breadth, 2.35)
            vertices = self._curve_seams(vertices)
            weights = self._along(self.spine, vertices, 0.06)
            if drawing is sections.CHEST:
                for side in (self.anatomy.left, self.anatomy.right):
                    weights = self._shrug(weights, vertices, side.shoulder)
            yield Piece(vertices, faces, material, weights)

    def _curve_seams(self, vertices: Array) -> Array:
        """Raise the front of the upper seam into the arch of the ribs, and lower that of the belt."""
        across, _, ahead = ((vertices - self.hips) / self.breadth).T
        trunk = self.shoulders[1] - self.hips[1]
        height = (vertices[:, 1] - self.hips[1]) / trunk
        front = smoothstep(ahead / 0.08 + 0.5) * np.exp(-((across / 0.085) ** 2))
        ribs, belt = smoothstep(1 - np.abs(height - 0.51) / 0.3), smoothstep(1 - np.abs(height - 0.32) / 0.25)
        return vertices + trunk * ((0.10 * ribs - 0.085 * belt) * front)[:, None] * UP

    def _shrug(self, weights: dict[int, Array | float], vertices: Array, shoulder: int) -> dict[int, Array | float]:
        """Let the clavicle carry the corner of the chest, so that the arm stays in its socket."""
        clavicle = self.skeleton.parents[shoulder]
        if clavicle in self.spine or _distance(self.joints[clavicle], self.joints[shoulder]) < 0.07 * self.size:
            return weights  # There is none, or it is one of a robot's hinges.
        share = smoothstep(1.35 - np.linalg.norm(vertices - self.joints[shoulder], axis=1) / (0.12 * self.breadth))
        return {joint: weight * (1 - share) for joint, weight in weights.items()} | {clavicle: share}

    def _head(self) -> Iterator[Piece]:
        joint, size = self.anatomy.head, (self.size + self.breadth) / 2
        if joint is None:
            joint, place = self.spine[-1], self.shoulders + size * np.array([0, 0.16, 0.025])
        else:
            place = self.joints[joint]
        chain = self.skeleton.lineage(joint)
        chain = chain[chain.index(self.spine[-1]) :] if self.spine[-1] in chain else [joint]
        vertices, faces = self.lathe.loft(self.shoulders, place, FORWARD, sections.NECK, size)
        yield Piece(vertices, faces, CORE, self._along(chain, vertices, 0.03))
        # Skeletons put the joint anywhere from the chin to the ears; the skull goes where the neck looks right.
        rise = place[1] - self.shoulders[1]
        place = place + UP * (np.clip(rise, 0.15 * size, 0.185 * size) - rise) * 0.8
        lathe = Lathe(self.lathe.sides * 4 // 3, self.lathe.smoothing)
        for drawing, material in ((sections.HEAD, SHELL), (sections.VISOR, CORE)):
            yield Piece(*lathe.loft(place, place + size * UP, FORWARD, drawing, size, 2.15), material, {joint: 1.0})
        yield Piece(*self.lathe.loft(place, place + size * UP, FORWARD, sections.NOSE, size), SHELL, {joint: 1.0})

    def _limb(self, first: int, last: int, start: Array, front: Array, drawing: Sequence[Section]) -> Piece:
        """A rigid shell. Where hinges or twist bones divide it, it follows the longest link."""
        chain = self.skeleton.lineage(last)
        links = chain[chain.index(first) + 1 :] if first in chain else []
        longest = max(links, key=lambda joint: float(np.linalg.norm(self.skeleton.offsets[joint])), default=None)
        joint = first if longest is None else self.skeleton.parents[longest]
        return Piece(*self.lathe.loft(start, self.joints[last], front, drawing, self.size), SHELL, {joint: 1.0})

    def _slanted(self, limb: Piece, first: Array, last: Array, outwards: Array, slope: float) -> Piece:
        """Cut a limb's upper end at a slant, so that its outer side reaches over the ball."""
        axis, offsets = unit(last - first), limb.vertices - first
        near = 1 - smoothstep(offsets @ axis / (0.6 * _distance(first, last)))
        lift = near * (slope * offsets @ outwards + 0.02 * self.size)
        return replace(limb, vertices=limb.vertices - lift[:, None] * axis)

    def _ball(self, joint: int, radius: float, centre: Array | None = None) -> Piece:
        centre = self.joints[joint] if centre is None else centre
        return Piece(*self.lathe.ball(centre, radius * self.size), CORE, {joint: 1.0})

    def _arm(self, side: Side, sign: int) -> Iterator[Piece]:
        shoulder, elbow, wrist = self.joints[[side.shoulder, side.elbow, side.wrist]]
        upper, lower = unit(elbow - shoulder), unit(wrist - elbow)
        # The arm's front, carried round a bent elbow by the shortest turn.
        front = unit(FORWARD - (upper + lower) * (FORWARD @ lower) / max(1 + upper @ lower, 1e-6))
        yield self._ball(side.shoulder, 0.054)
        upper_arm = self._limb(side.shoulder, side.elbow, shoulder, FORWARD, sections.UPPER_ARM)
        yield self._slanted(upper_arm, shoulder, elbow, -sign * np.cross(upper, FORWARD), 0.25)
        yield self._ball(side.elbow, 0.035)
        yield self._limb(side.elbow, side.wrist, elbow, front, sections.FOREARM)
        yield self._ball(side.wrist, 0.023)
        fingers = self._fingers(side.wrist, front)
        yield from self._hand(side.wrist, fingers) if fingers else self._plain_hand(side.wrist, lower, front, sign)

    def _fingers(self, wrist: int, front: Array) -> list[list[int]]:
        """List each finger's joints, from the thumb outwards; none unless there is a thumb and two more."""
        tips = set(range(len(self.skeleton))) - set(self.skeleton.parents)
        chains = [self.skeleton.lineage(tip) for tip in sorted(tips)]
        chains = [chain[chain.index(wrist) + 1 :] for chain in chains if wrist in chain[:-3]]
        if not 3 <= len(chains) <= 5:
            return []
        thumb, *others = sorted(chains, key=lambda chain: -float(self.joints[chain[-1]] @ front))
        reach = np.linalg.norm(self.joints - self.joints[wrist], axis=1)
        return [thumb, *([joint for joint in chain if reach[joint] >= 0.35 * reach[chain[-1]]] for chain in others)]

    def _hand(self, wrist: int, fingers: list[list[int]]) -> Iterator[Piece]:
        knuckles = self.joints[[chain[0] for chain in fingers[1:]]]
        across = knuckles[0] - knuckles[-1]
        size = float(np.clip(np.linalg.norm(across) / 0.06, 0.8 * self.size, 1.5 * self.size))
        palm = self.lathe.loft(self.joints[wrist], knuckles.mean(0), unit(across), sections.PALM, size, 2.6)
        yield Piece(*palm, SHELL, {wrist: 1.0})
        for chain in fingers:
            points = list(self.joints[chain])
            if len(points) in (2, 3):  # The skeleton ends at the last knuckle.
                points.append(points[-1] + 0.8 * (points[-1] - points[-2]))
            yield from self._finger(points, chain, size, thumb=chain is fingers[0])

    def _plain_hand(self, wrist: int, along: Array, front: Array, sign: int) -> Iterator[Piece]:
        """A relaxed hand in one piece."""
        start, size = self.joints[wrist], self.size
        # It follows the last of the wrist's hinges: the parent of the one joint beyond them, if there are any.
        beyond = [joint for joint in range(len(self.skeleton)) if wrist in self.skeleton.lineage(joint)[:-1]]
        joint = beyond[0] if self.skeleton.name == "g1" else wrist
        inward = sign * np.cross(along, front)
        palm = self.lathe.loft(start, start + 0.092 * size * along, front, sections.PALM, size, 2.6)
        yield Piece(*palm, SHELL, {joint: 1.0})
        axes = size * np.stack([along, front, inward])
        thumb = np.array([(0.022, 0.022, 0.008), (0.055, 0.048, 0.022), (0.082, 0.055, 0.032), (0.104, 0.054, 0.040)])
        yield from self._finger(list(start + thumb @ axes), [joint] * 3, size, thumb=True)
        curl = np.array([(0, 0, 0), (0.45, 0, 0.12), (0.72, 0, 0.30), (0.88, 0, 0.50)])
        for across, length in sections.FINGERS:
            points = start + (np.array([0.094 - 0.15 * abs(across), across, 0]) + length * curl) @ axes
            yield from self._finger(list(points), [joint] * 3, size, thumb=False)

    def _finger(self, points: list[Array], joints: list[int], size: float, *, thumb: bool) -> Iterator[Piece]:
        radii = size * np.linspace(0.0155 if thumb else 0.0105, 0.008, len(points))
        for link, (start, end) in enumerate(pairwise(points)):
            if link == len(points) - 2:
                end = end - unit(end - start) * radii[-1] * 0.6  # The last point is the tip, not its centre.
            yield Piece(*self.small.capsule(start, end, radii[link], radii[link + 1]), SHELL, {joints[link]: 1.0})
        if not thumb:
            yield Piece(*self.small.ball(points[0], radii[0] * 1.12), CORE, {joints[0]: 1.0})

    def _leg(self, side: Side, sign: int) -> Iterator[Piece]:
        # The thighs start under the pelvis's corners, however near together or far apart the hip joints are.
        hip = self.joints[side.hip].copy()
        spread = np.clip(abs(hip[0] - self.hips[0]), 0.086 * self.breadth, 0.125 * self.breadth)
        hip[0] = self.hips[0] + sign * (spread - 0.006 * self.size)
        thigh = self._limb(side.hip, side.knee, hip, FORWARD, sections.THIGH)
        yield replace(self._ball(side.hip, 0.076, hip), weights=thigh.weights)
        yield self._slanted(thigh, hip, self.joints[side.knee], sign * LEFT, 0.5)
        yield self._ball(side.knee, 0.048)
        yield self._limb(side.knee, side.ankle, self.joints[side.knee], FORWARD, sections.SHIN)
        yield self._ball(side.ankle, min(0.033, 0.9 * (self.joints[side.ankle, 1] - self.floor) / self.size))

    def _foot(self, side: Side) -> Iterator[Piece]:
        ankle = self.joints[side.ankle]
        ahead = FORWARD * 0.132 * self.size if side.toe is None else (self.joints[side.toe] - ankle) * (1 - UP)
        length = np.clip(np.linalg.norm(ahead), 0.10 * self.size, 0.15 * self.size)
        start = np.array([ankle[0], self.floor, ankle[2]])
        end = start + unit(ahead + 1e-6 * FORWARD) * length
        height = np.clip((ankle[1] - self.floor) / (0.076 * self.size), 0.8, 2.0)
        toe = side.ankle if side.toe is None else side.toe
        parts = (sections.FOOT, SHELL, side.ankle), (sections.BALL, CORE, toe), (sections.TOES, SHELL, toe)
        for drawing, material, joint in parts:
            vertices, faces = self.lathe.loft(start, end, UP, drawing, self.size, 2.7)
            vertices[:, 1] = self.floor + np.maximum(vertices[:, 1] - self.floor, 0) * height  # A flat sole.
            yield Piece(vertices, faces, material, {joint: 1.0})
