"""Finds out how a rig's IK bends its limbs, by trying it on a bare copy of the armature."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import bpy
import numpy as np
from bpy.types import Object, ViewLayer
from mathutils import Matrix

from ...motion.rotations import Array, unit
from ...retarget.figure import HumanoidRig
from ...retarget.ik_limbs import Bending, BentLimb, IkLimb, ik_limbs
from ...retarget.placing import Place
from . import armatures

# The spans that are tried, as shares of a limb's length. They are closest where it is nearly straight.
_SPANS = np.r_[1 - np.linspace(0.93, 0, 80) ** 2, 1 + np.linspace(0, 0.3, 21)[1:] ** 2]
_IK_SETTINGS = ("ik_stretch", *(f"{name}_{axis}" for name in ("lock_ik", "use_ik_limit") for axis in "xyz"))
_last: dict[tuple[object, ...], list[Bending]] = {}


def bent(armature: Object, figure: HumanoidRig, places: Mapping[int, Place]) -> dict[IkLimb, BentLimb]:
    """Each limb that has an IK chain of its own, as it will play these places."""
    limbs = ik_limbs(figure)
    pairs = zip(limbs, _bendings(armature, figure, limbs) if limbs else (), strict=True)
    return {limb: BentLimb(figure, limb, bending, places) for limb, bending in pairs}


def aimed(places: Mapping[int, Place], limbs: Mapping[IkLimb, BentLimb]) -> dict[int, Place]:
    return dict(places) | {bone: place for limb in limbs.values() for bone, place in limb.controls().items()}


def _bendings(armature: Object, figure: HumanoidRig, limbs: list[IkLimb]) -> list[Bending]:
    """The last rig's are remembered."""
    rig, bones = figure.rig, armature.pose.bones
    chains = [bones[rig.names[bone]] for limb in limbs for bone in (limb.solved, rig.parents[limb.solved])]
    solvers = [bones[rig.names[limb.solved]].constraints[limb.link.name] for limb in limbs]
    key = (
        *(rig.heads.tobytes(), rig.axes.tobytes()),
        *((limb.joints, limb.link.target, limb.link.pole, limb.swivel) for limb in limbs),
        *(getattr(bone, name) for bone in chains for name in _IK_SETTINGS),
        *((solver.pole_angle, solver.use_stretch) for solver in solvers),
    )
    if key not in _last:
        _last.clear()
        _last[key] = _tried(armature, figure, limbs)
    return _last[key]


def _tried(armature: Object, figure: HumanoidRig, limbs: list[IkLimb]) -> list[Bending]:
    rig, metres = figure.rig, armatures.placement(armature)[1]
    rests = (rig.heads @ rig.object_axes / metres)[[list(limb.joints) for limb in limbs]]  # In the armature's space.
    lines, lengths = unit(rests[:, 2] - rests[:, 0]), np.linalg.norm(np.diff(rests, axis=1), axis=-1).sum(1)
    seen = []
    with _bare_copy(armature, {(rig.names[limb.solved], limb.link.name) for limb in limbs}) as (copy, layer):
        solved = [copy.pose.bones[rig.names[limb.solved]] for limb in limbs]
        targets = [copy.pose.bones[rig.names[limb.link.target]] for limb in limbs]
        for span in _SPANS:
            for target, end in zip(targets, rests[:, 0] + span * lengths[:, None] * lines, strict=True):
                target.matrix = Matrix.Translation(end) @ target.bone.matrix_local.to_3x3().to_4x4()
            layer.update()
            seen.append([(a.parent.head[:], a.head[:], b.head[:]) for a, b in zip(solved, targets, strict=True)])
    joints = np.array(seen).swapaxes(0, 1) @ rig.object_axes.T * metres
    return [_bending(limb, rig.heads[list(limb.joints)], each) for limb, each in zip(limbs, joints, strict=True)]


def _bending(limb: IkLimb, rest: Array, joints: Array) -> Bending:
    """From the top, the middle and the end [trials, 3, 3]. A limb that is scaled up does the same, only larger."""
    length, lengths = (np.linalg.norm(np.diff(each, axis=-2), axis=-1).sum(-1) for each in (rest, joints))
    scales = length / lengths if limb.swivel >= 0 else np.ones(len(joints))
    line, upper = unit(rest[2] - rest[0]), joints[:, 1] - joints[:, 0]
    spans = np.maximum.accumulate(scales * np.linalg.norm(joints[:, 2] - joints[:, 0], axis=-1))
    first, second = np.linalg.norm(np.diff(rest, axis=0), axis=-1)
    slips = scales * (upper @ line) - (spans**2 + first**2 - second**2) / (2 * spans)
    return Bending(spans, scales, unit(upper - np.outer(upper @ line, line)), slips)


@contextmanager
def _bare_copy(armature: Object, kept: set[tuple[str, str]]) -> Iterator[tuple[Object, ViewLayer]]:
    """At rest in a scene of its own, with only the `kept` constraints, each named with its bone."""
    scene, copy, data = bpy.data.scenes.new("IK"), armature.copy(), armature.data.copy()
    try:
        copy.data, copy.parent, copy.hide_viewport, data.pose_position = data, None, False, "POSE"
        copy.matrix_basis = Matrix()
        copy.constraints.clear()
        copy.animation_data_clear()
        data.animation_data_clear()
        for bone in copy.pose.bones:
            bone.matrix_basis, bone.custom_shape = Matrix(), None
            for constraint in bone.constraints[:]:
                if (bone.name, constraint.name) in kept:
                    constraint.influence = 1
                else:
                    bone.constraints.remove(constraint)
        scene.collection.objects.link(copy)
        scene.view_layers[0].update()
        yield copy, scene.view_layers[0]
    finally:
        bpy.data.batch_remove([scene, copy, data])
