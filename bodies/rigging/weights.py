"""Binds a mesh to its joints. First the limbs share the surface out, and then each limb's bones share its part."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...errors import KinemimeError
from ...motion.rotations import Array, unit
from ...progress import Job, Progress
from ...retarget.roles.anatomy import SIDES
from . import garments, limbs
from .held import held_parts
from .joints.layout import BodyJoints
from .limbs import BoneChain, fade
from .shares import LimbShares
from .surface import WeldedSurface, means

MOST_BONES_A_VERTEX = 4
LEVELS = 1024  # Weights are whole numbers of these, so that they sum to exactly 1.
_BODY_VOXELS, _HAND_VOXELS = 150, 64  # Along the body's largest side, and along the hand's.
_BEND = 0.8  # A joint bends the flesh this many of the limb's radii before and after it.
_REACH = 0.5  # How far flesh and clothes go beyond the joints, in sizes of the body.
_ROWS_AT_ONCE = 100_000


@dataclass(frozen=True, eq=False)
class SkinWeights:
    joints: BodyJoints
    bones: Array  # [vertices, 4], indices into the roles of `joints.heads`.
    weights: Array  # [vertices, 4]. A row sums to 1, and may hold zeros.
    fused: list[str]  # The sides whose arm is one surface with the body, and will stretch it.


def bind(vertices: Array, triangles: Array, joints: BodyJoints) -> Job[SkinWeights]:
    """The triangles may be open, overlapping and in any number of parts."""
    yield Progress("Binding the mesh", 0, 4)
    given = joints
    vertices, joints = _upright(vertices, joints)
    surface, points = WeldedSurface.welded(vertices, triangles)
    body = LimbShares(surface, limbs.of_body(joints), np.ptp(vertices, axis=0).max() / _BODY_VOXELS)
    yield Progress("Binding the mesh", 1, 4)
    garments.join_skirt(body)
    is_rigid = garments.settle_props(body)
    roles = tuple(joints.heads)
    table = np.zeros((len(roles), len(surface.points)), np.float32)
    rows = dict(zip(roles, table, strict=True))
    _share_out(rows, surface.points, np.arange(len(surface.points)), body.limbs, body.refined())
    yield Progress("Binding the mesh", 2, 4)
    for side, radius in zip(SIDES, body.radii[3:5], strict=True):
        _add_collarbone(rows, surface.points, joints, side, radius)
        _add_fingers(rows, surface, limbs.of_hand(joints, side))
    yield Progress("Binding the mesh", 3, 4)
    pieces = body.fine_pieces()
    if len(rigid := np.flatnonzero(is_rigid[pieces])):
        groups = np.unique(pieces[rigid], return_inverse=True)[1]
        table[:, rigid] = means(table[:, rigid].T, groups, surface.areas[rigid])[groups].T
    for arm in (limb for limb in body.limbs if limb.is_arm):
        for role, numbers in held_parts(body.surface, arm):
            is_held = np.isin(pieces, numbers)
            table[:, is_held], rows[role][is_held] = 0, 1
    parts = [_strongest(table[:, start : start + _ROWS_AT_ONCE].T) for start in range(0, table.shape[1], _ROWS_AT_ONCE)]
    bones, weights = (np.concatenate(each)[points] for each in zip(*parts, strict=True))
    return SkinWeights(given, bones, weights, garments.fused_arms(body))


def _upright(vertices: Array, joints: BodyJoints) -> tuple[Array, BodyJoints]:
    """With X to the left, Y up and Z forward, and one unit tall."""
    middle, places = joints.heads["hips"], np.array([*joints.heads.values(), *joints.tips.values()])
    margin = _REACH * np.ptp(places, axis=0).max()
    vertices = vertices.clip(places.min(0) - margin, places.max(0) + margin)  # A far speck must not coarsen the voxels.
    if not np.ptp(vertices, axis=0).any():
        raise KinemimeError("The joints are far from the mesh. Move their markers into it.")
    turn = joints.axes / max(np.ptp(vertices @ joints.up), 0.2 * np.ptp(vertices, axis=0).max())
    heads, tips = ({role: (at - middle) @ turn for role, at in each.items()} for each in (joints.heads, joints.tips))
    return (vertices - middle) @ turn, replace(joints, axes=np.eye(3), heads=heads, tips=tips)


def _share_out(rows: dict[str, Array], points: Array, among: Array, chains: Sequence[BoneChain], shares: Array) -> None:
    """Pass each limb's share [among, limbs] down its bones. Only the place counts, so clothes bend as the skin does."""
    for limb, share in zip(chains, shares.T, strict=True):
        own, left = among[share > 1e-4], share[share > 1e-4]
        places, bones = points[own], np.diff(limb.joints, axis=0)
        lengths, along = np.linalg.norm(bones, axis=1), unit(bones)
        for number, role in enumerate(limb.roles[:-1]):
            offsets, following = places - limb.joints[number + 1], limb.roles[number + 1]
            # The heel is the foot's and the ball of the thumb the hand's, so these two joints are square to the limb.
            is_square = following.endswith((".foot", ".hand"))
            onward = along[number] if is_square else unit(along[number] + along[number + 1])
            onward = along[number + 1] if following.endswith(".toe") else onward
            beyond = offsets @ onward
            width = _BEND * _radius(offsets, beyond, left, lengths[number]) * (0.7 if is_square else 1)
            width = min(width, max(0.5 * beyond.max(initial=0), 1e-6))  # Under a low ankle, the sole is the foot's.
            passed = left * fade(beyond, -width, width)
            rows[role][own] += left - passed
            left = passed
        rows[limb.roles[-1]][own] += left


def _radius(offsets: Array, beyond: Array, shares: Array, length: float) -> float:
    """How thick the limb is at a joint. A short bone limits it."""
    near = (np.abs(beyond) < 0.3 * length) & (shares > 0.5)
    across = np.sqrt(((offsets[near] ** 2).sum(1) - beyond[near] ** 2).clip(0))
    return max(min(float(np.median(across)) if near.any() else 0.2 * length, length), 1e-6)


def _add_collarbone(rows: dict[str, Array], points: Array, joints: BodyJoints, side: str, radius: float) -> None:
    """It takes the top of the chest from the spine, but leaves the ribs."""
    shoulder, neck = joints.heads[f"{side}.upper_arm"], joints.heads["neck.1"]
    out = (points[:, 0] - neck[0]) * np.sign(shoulder[0] - neck[0]) / max(abs(shoulder[0] - neck[0]), 1e-6)
    far = np.linalg.norm((points - shoulder)[:, 1:], axis=1) / radius
    share = fade(out, 0.1, 0.9) * fade(far, 3.0, 1.0)
    for role in ("spine.2", "spine.3"):
        rows[f"{side}.shoulder"] += share * rows[role]
        rows[role] *= 1 - share


def _add_fingers(rows: dict[str, Array], surface: WeldedSurface, hand: list[BoneChain]) -> None:
    """The hand is shared out as the body was, in far smaller voxels."""
    whole, joints = rows[hand[0].roles[0]], np.concatenate([each.joints for each in hand])
    reach = 1.5 * np.linalg.norm(joints - joints[0], axis=1).max()
    is_hand = (whole > 0.01) & (np.linalg.norm(surface.points - joints[0], axis=1) < reach)
    part = surface.part(is_hand)
    if hand[1:] and len(part.triangles):
        shares = LimbShares(part, hand, np.ptp(part.points, axis=0).max() / _HAND_VOXELS).refined()
        shares *= whole[is_hand, None]
        whole[is_hand] = 0
        _share_out(rows, surface.points, np.flatnonzero(is_hand), hand, shares)


def _strongest(table: Array) -> tuple[Array, Array]:
    """Each weight loses as much as the first that is left out, so that bones replace each other with no step."""
    bones = np.argsort(-table, axis=1, kind="stable")[:, : MOST_BONES_A_VERTEX + 1]
    weights = np.take_along_axis(table, bones, 1)
    weights = weights[:, :-1] - 0.999 * weights[:, -1:]
    levels = np.rint(LEVELS * weights / weights.sum(1, keepdims=True))
    levels[:, 0] += LEVELS - levels.sum(1)
    return bones[:, :-1].astype(np.uint8), levels / LEVELS
