"""Turns the chest, the neck, the head and the eyes to a target. Angles are a yaw to the left and a pitch upward."""

from dataclasses import replace

import numpy as np

from ...errors import Problem
from ...motion import face
from ...motion.rotations import Array, about, angles_of, from_rotation_vectors, inverse, rotate, to_rotation_vectors
from ...motion.splicing import wrapped
from ...retarget import face_bones, fitting
from ...retarget.curves import cover, smooth
from ...retarget.figure import HumanoidRig
from ...retarget.flesh import Flesh
from ...retarget.pose import Pose
from ...retarget.rig import LEFT, UP
from ...retarget.roles.anatomy import SIDES, numbered, trunk_roles
from .. import blending
from .shot import StagedShot

# The least and the most yaw and pitch.
_HEAD = np.radians([[-105, -70], [105, 60]])  # From the chest as the clip has it.
_NECK = np.radians([[-80, -60], [80, 55]])  # From the chest once that has turned.
_EYES = face.FULL_LOOK * np.array([[-1], [1]])
_CHEST_SHARE = np.array([0.3, 0.18])
_HEAD_SHARE = 0.55  # Of what is left. The neck's bones share the rest.
_GLANCE = 0.7  # How far the head goes in a glance. The eyes do the rest.
_BEHIND = np.radians(205)  # A target is followed over one shoulder until it is this far round.
_FASTEST = np.radians(400)  # A second. A sudden change is made at half that.
_EASE, _CALM, _CHEST_CALM = 0.7, 0.06, 0.3  # s
_EYES_LEAD = 4  # They arrive this many times as soon as the head.
_NEAR_ENOUGH = np.radians(5)
_GIVE = 0.004  # Legs by which the chest's turn may pull a hand from its place.
_ROUNDS = 3
_NO_HEAD = 'The rig has no head to look at "{}" with. Choose its bone in the bone map.'
_BEYOND = '"{}" is further round than a neck can turn at {}, so the character looks as far as it can. Turn the body.'


def look(shot: StagedShot) -> None:
    """Each cue takes over from the one before. One of a single frame lasts to the end.

    With no cue, the character glances at what it reaches for.
    """
    cues, pose, figure = shot.asked("look_at"), shot.pose, shot.figure
    if cues and not figure.has("head"):
        shot.warn(Problem(_NO_HEAD, cues[0].target, code="no head"))
    if not (cues or shot.glances) or not figure.has("head"):
        return
    head, eyes = figure.bones["head"], eye_point(figure, shot.scenery.flesh)
    spots = [shot.carried.get(cue.target) for cue in cues]
    spots = [shot.scenery.spot(c.target, shot.frames) if at is None else at for c, at in zip(cues, spots, strict=True)]
    shares = [blending.weights(pose.frames, shot.lasting(cue), _EASE * shot.fps) for cue in cues]
    asked, glances = 1 - np.prod(1 - np.reshape(shares, (-1, pose.frames)), axis=0), shot.glances
    spots = [*(spot for _, spot in glances), *spots]
    shares = [*(_GLANCE * blending.weights(pose.frames, span, _EASE * shot.fps) for span, _ in glances), *shares]
    chest, turned = pose.turn(figure.bones[trunk_roles(figure.bones)[-1]]), pose
    own = _angles((inverse(chest) @ pose.turn(head))[..., 2])
    for _ in range(_ROUNDS):  # The eyes move as the head turns.
        sights = [_angles(rotate(inverse(chest), spot - turned.carry(head, eyes))) for spot in spots]
        wanted = own
        for sight, share in zip(sights, shares, strict=True):
            wanted = wanted + share[:, None] * (_followed(sight, _HEAD, shot.fps) - wanted)
        turned = _turned(shot, own, wanted, asked)
    pose.turns = turned.turns

    in_head, gaze, total = inverse(pose.turn(head)) @ chest, np.zeros((pose.frames, 2)), np.zeros(pose.frames)
    for number, (sight, share) in enumerate(zip(sights, shares, strict=True)):
        aim = _angles((in_head @ _aimed(_followed(sight, _HEAD + _EYES, shot.fps)))[..., 2])
        early = smooth((_EYES_LEAD * share).clip(max=1), _CALM * shot.fps / 2)
        gaze, total = gaze + early[:, None] * (aim - gaze), total + early * (1 - total)
        is_own = (share == 1) & ~np.any([0 * share, *shares[number + 1 :]], axis=0)
        if (far := is_own & (np.abs(sight - sight.clip(*_HEAD)).max(1) > _NEAR_ENOUGH)).any():
            shot.warn(Problem(_BEYOND, cues[number - len(glances)].target, shot.listed(far), code="out of reach"))
    sight = _aimed((gaze / total.clip(min=1e-9)[:, None]).clip(*_EYES))[..., 2]
    shot.scenery.gaze({**face.looking(sight, SIDES[0]), **face.looking(sight, SIDES[1])}, total, shot.start)


def eye_point(figure: HumanoidRig, flesh: Flesh) -> Array:
    """At rest: over the head's joint, at the height of the eye bones or else of the middle of the head."""
    joint, eyes = figure.point("head"), list(face_bones.eyes(figure).values())
    heights = figure.heads[eyes, 1] if eyes else flesh.points[flesh.shares(["head"]) > 0.5, 1]
    middle = (heights.min() + heights.max()) / 2 if len(heights) else joint[1] + 0.08 * figure.leg_length
    return joint + UP * (middle - joint[1])


def _angles(sights: Array) -> Array:
    x, y, z = sights.T
    return np.column_stack([angles_of(x, z), angles_of(y, np.hypot(x, z))])


def _aimed(angles: Array) -> Array:
    return about(UP, angles[:, 0]) @ about(LEFT, -angles[:, 1])


def _followed(sight: Array, limits: Array, fps: float) -> Array:
    """Angles [frames, 2] within the limits. Where the target passes behind, they come round by the front."""
    yaws = sight[:, 0].copy()
    for row in range(1, len(yaws)):
        if abs(onward := yaws[row - 1] + wrapped(yaws[row] - yaws[row - 1])) < _BEHIND:
            yaws[row] = onward
    limited, step = np.column_stack([yaws, sight[:, 1]]).clip(*limits), _FASTEST / fps
    late, early = limited.copy(), limited[::-1].copy()
    for angles in (late, early):
        for row in range(1, len(angles)):
            angles[row] = angles[row].clip(angles[row - 1] - step, angles[row - 1] + step)
    return smooth((late + early[::-1]) / 2, _CALM * fps, keep_ends=True).clip(*limits)


def _turned(shot: StagedShot, own: Array, wanted: Array, shares: Array) -> Pose:
    """A copy whose head has gone from its `own` angles to those `wanted`. The chest helps by the `shares`."""
    before, figure = shot.pose, shot.figure
    pose, head = replace(before, turns=dict(before.turns)), figure.bones["head"]
    chest = before.turn(figure.bones[trunk_roles(figure.bones)[-1]])
    spine = [figure.bones[role] for role in numbered(figure.bones, "spine")]
    if spine and shares.any():  # The hands stay where they are.
        hands = {role: fitting.tip(before, figure, role) for role in fitting.ends_of(figure) if role.endswith("hand")}
        part = smooth(_CHEST_SHARE * wanted, _CHEST_CALM * shot.fps, keep_ends=True) * shares[:, None]
        _spread(pose, spine, chest @ _aimed(part) @ inverse(chest))
        part *= _allowed(shot, pose, hands)[:, None]
        pose.turns = dict(before.turns)
        _spread(pose, spine, chest @ _aimed(part) @ inverse(chest))
        for role, place in hands.items():
            pose.rotate(figure.bones[role], before.turn(figure.bones[role]) @ inverse(pose.turn(figure.bones[role])))
            fitting.reach_all(pose, figure, {role: place - _short(pose, figure, role, place)})
        wanted = wanted.clip(np.minimum(part + _NECK[0], own), np.maximum(part + _NECK[1], own))
    goal = chest @ _aimed(wanted) @ inverse(chest @ _aimed(own)) @ before.turn(head)
    if neck := [figure.bones[role] for role in numbered(figure.bones, "neck")]:
        change = to_rotation_vectors(goal @ inverse(pose.turn(head)))
        _spread(pose, neck, from_rotation_vectors((1 - _HEAD_SHARE) * change))
    pose.rotate(head, goal @ inverse(pose.turn(head)))
    return pose


def _spread(pose: Pose, bones: list[int], turns: Array) -> None:
    each = from_rotation_vectors(to_rotation_vectors(turns) / len(bones))
    for bone in bones:
        pose.rotate(bone, each)


def _short(pose: Pose, figure: HumanoidRig, role: str, place: Array) -> Array:
    """How far a wrist stays from a place, so that its elbow does not snap straight."""
    return fitting.PosedLimb(pose, figure, role).shortfall(place, 0.8)


def _allowed(shot: StagedShot, turned: Pose, hands: dict[str, Array]) -> Array:
    """[frames]: how much of the chest's turn leaves the hands in reach. One that hangs down may give way."""
    figure, lost = shot.figure, np.zeros(turned.frames)
    for role, place in hands.items():
        was, arm = (fitting.PosedLimb(each, figure, role) for each in (shot.pose, turned))
        short = np.linalg.norm(_short(turned, figure, role, place), axis=-1) - _GIVE * figure.leg_length
        pulled = np.linalg.norm(place - arm.top, axis=-1) - was.span
        hangs = ((was.top - place)[:, 1] / was.span > 0.85) & ~(shot.held.get(role.partition(".")[0], 0 * lost) > 0)
        lost = np.maximum(lost, (short / pulled.clip(min=1e-6)).clip(0, 1) * ~hangs)
    return 1 - cover(lost, 0.2 * shot.fps)
