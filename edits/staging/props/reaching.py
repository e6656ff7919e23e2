"""Bends the body over its planted feet until a wrist can get somewhere, and takes the arm there."""

from dataclasses import replace
from itertools import product

import numpy as np

from ....motion.rotations import Array, about, blend, from_rotation_vectors, inverse, rotate, twist_angles, unit
from ....motion.warp import Warp
from ....retarget import fitting
from ....retarget.curves import cover, smooth
from ....retarget.figure import HumanoidRig, outwards
from ....retarget.pose import Pose
from ....retarget.rig import LEFT, UP
from ....retarget.roles.anatomy import numbered, trunk_roles
from ... import blending
from ..shot import StagedShot
from .cloud import Cloud

# A bend is a lean as a rotation vector, a twist to the left, and how far the hips come down in legs, the part of the
# lean that the hips take, and how far they shift along it in legs.
_LEANS, _TWISTS = np.radians(np.linspace(0, 84, 15)), np.radians([-40, -20, 0, 20, 40])
_DROPS, _SHIFTS = np.linspace(0, 0.64, 9), (0, 0.1, 0.2)
_MOST_TILT, _MOST_SEATED = np.radians(100), np.radians(60)
_EASY, _STRAIGHTEST = 0.92, 0.985  # Of an arm's length.
_KNEE_ROOM = 0.32  # Legs from the knee's joint to a free wrist.
_SWIVEL = np.array([0.55, -1, -0.35])  # Where an elbow would be: outward, down and back.
_LEAST_BEND, _CALM = np.radians(12), 0.13  # The second is in seconds.
_WELL_BENT = np.radians([35, 80])  # An elbow that cannot snap, and so keeps the hand on its way round things.
_QUICKEST, _SLOWEST = 0.8, 2.0  # s for a reach.
_PEAK = 9  # The largest acceleration of a reach, for a length and a time of 1, with its curves.


def eased(times: Array) -> Array:
    """From 0 to 1 with the least jerk."""
    times = np.clip(times, 0, 1)
    return times**3 * (10 - 15 * times + 6 * times**2)


def arm_length(figure: HumanoidRig, side: str) -> float:
    return float(sum(np.linalg.norm(figure.segment(f"{side}.{part}")) for part in ("upper_arm", "forearm")))


def shoulder(pose: Pose, figure: HumanoidRig, side: str) -> Array:
    return pose.head(figure.bones[f"{side}.upper_arm"])


def headings(shot: StagedShot) -> Array:
    """[frames]: which way the chest faces, without its sway."""
    x, _, z = (shot.pose.turn(shot.figure.bones[trunk_roles(shot.figure.bones)[-1]]) @ LEFT).T
    return smooth(np.unwrap(np.arctan2(-z, x)), 0.2 * shot.fps)


def frames_for(shot: StagedShot, way: float) -> float:
    """A reach of this many metres is no brisker than the take's own motion, within reason."""
    joints = np.array([shot.pose.head(shot.figure.bones[role]) for role in ("hips", *fitting.ends_of(shot.figure))])
    briskest = np.linalg.norm(np.diff(joints, 2, 1), axis=-1).max(initial=0) * shot.fps**2
    return shot.fps * float(np.clip(np.sqrt(_PEAK * way / max(briskest, 1e-6)), _QUICKEST, _SLOWEST))


def bend_for(shot: StagedShot, row: int, wrists: dict[str, Array], around: Cloud | None = None) -> tuple[Array, float]:
    """The easiest bend that brings these places within reach, and by how many metres it still falls short."""
    figure, now = shot.figure, fitting.part(shot.pose, np.array([row]))
    now.turns = {bone: turn for bone, turn in now.turns.items() if figure.rig.holds[bone, _main(figure)].any()}
    hips, is_seated = now.head(figure.bones["hips"])[0], _is_seated(now, figure)
    towards = unit((np.mean(list(wrists.values()), axis=0) - hips) * [1, 0, 1])
    ahead = np.cross(now.turn(figure.bones["hips"])[0] @ LEFT, UP)
    facing = float(towards @ unit(ahead))
    trunk = np.mean([shoulder(now, figure, side)[0] for side in wrists], axis=0) - hips
    most = _MOST_SEATED if is_seated else _MOST_TILT
    most = most * np.interp(facing, [-1, 0, 0.7], [0.2, 0.5, 1]) - np.arctan2(trunk @ towards, trunk[1]).clip(0)
    drops = [0] if is_seated or len(figure.sides_with("thigh", "shin", "foot")) < 2 else _DROPS
    leans, shifts = _LEANS[max(most, 0) >= _LEANS], _SHIFTS[: len(drops)]
    lean, twist, drop, shift = np.array(list(product(leans, _TWISTS, drops, shifts))).T
    bends = np.column_stack(
        [np.outer(lean, np.cross(UP, towards)), twist, drop, 0.6 * lean * (not is_seated), shift * (lean > 0)]
    )
    tried = fitting.part(now, np.zeros(len(bends), int))
    _bend_trunk(tried, figure, bends)
    spans = np.array([np.linalg.norm(at - shoulder(tried, figure, side), axis=-1) for side, at in wrists.items()])
    arms = np.array([[arm_length(figure, side)] for side in wrists])
    short, stretch = (spans - _STRAIGHTEST * arms).max(0).clip(0), (spans / arms - _EASY).max(0).clip(0)
    costs = 0.8 * lean**2 + 0.8 * twist**2 + 3 * drop**2 + 1.6 * drop + 25 * shift**2
    costs += 8 * stretch + 300 * short / arms.mean()
    lowest = (
        min(fitting.tip(now, figure, f"{x}.foot")[0, 1] for x in figure.sides_with("thigh", "shin"))
        if any(drops)
        else -np.inf
    )
    costs += 1e3 * (drop > 0) * (tried.head(figure.bones["hips"])[:, 1] < lowest + 0.27 * figure.leg_length)
    if around and figure.has("head"):
        room, head, chest = 0.2 * figure.leg_length, figure.bones["head"], figure.bones[trunk_roles(figure.bones)[-1]]
        costs += 4 * (1 - around.gaps(np.array([tried.head(head), tried.head(chest)]), room) / room).sum(0)
    return bends[costs.argmin()], float(short[costs.argmin()])


def _main(figure: HumanoidRig) -> list[int]:
    return [bone for role, bone in figure.bones.items() if role.count(".") < 2]


def _is_seated(pose: Pose, figure: HumanoidRig) -> bool:
    """Both thighs are raised, and the hips are not over the feet as in a crouch."""
    legs = [fitting.PosedLimb(pose, figure, f"{side}.foot") for side in figure.sides_with("thigh", "shin")]
    if len(legs) < 2 or min(unit(leg.middle - leg.top)[0, 1] for leg in legs) < -0.75:
        return False
    return bool(np.linalg.norm(np.mean([leg.end - leg.top for leg in legs], axis=0)[0, ::2]) > 0.25 * figure.leg_length)


def _bend_trunk(pose: Pose, figure: HumanoidRig, bends: Array) -> None:
    """The hips only tip forward, and go back to keep the balance. The spine does the rest."""
    hips, spine = figure.bones["hips"], [figure.bones[role] for role in numbered(figure.bones, "spine")]
    lean, (twist, drop, hinged, shift) = bends[:, :3], bends[:, 3:].T
    across, pelvis = unit(pose.turn(hips) @ LEFT * [1, 0, 1]), pose.carry(hips, figure.pelvis)
    tip = across * (hinged * (unit(lean) * across).sum(-1))[:, None]
    pose.rotate(hips, from_rotation_vectors(tip))
    back = np.cross(UP, tip) * 0.12 + np.cross(UP, across) * 0.15 * drop[:, None]
    back -= np.cross(unit(lean), UP) * shift[:, None]
    down = UP * (drop + 0.02 * hinged**2 + 0.6 * shift**2)[:, None]
    pose.heads[hips] = pose.head(hips) + pelvis - pose.carry(hips, figure.pelvis) + figure.leg_length * (back - down)
    for bone in spine:
        pose.rotate(bone, from_rotation_vectors((lean - tip + twist[:, None] * (pose.turn(bone) @ UP)) / len(spine)))


def bent(shot: StagedShot, bends: Array) -> Pose:
    """A copy with these bends [frames, 7]. The feet stay, the arms still hang, and the head stays half upright."""
    before, figure = shot.pose, shot.figure
    pose = replace(before, turns=dict(before.turns), heads=dict(before.heads))
    _bend_trunk(pose, figure, bends)
    for role, share in (("left.upper_arm", 0.85), ("right.upper_arm", 0.85), ("neck.1", 0.15), ("head", 0.15)):
        if figure.has(role):
            pose.rotate(figure.bones[role], from_rotation_vectors(-share * bends[:, :3]))
    feet = [role for role in fitting.ends_of(figure) if role.endswith("foot")]
    for role in feet:  # The thighs go back to where they were, so that the knees bend the way that they did.
        thigh = figure.bones[role.replace("foot", "thigh")]
        pose.rotate(thigh, before.turn(thigh) @ inverse(pose.turn(thigh)))
    fitting.reach_all(pose, figure, {role: fitting.tip(before, figure, role) for role in feet})
    for side in figure.sides_with("upper_arm", "forearm", "thigh", "shin"):
        _past_the_knee(pose, figure, side, np.tanh(bends[:, 4] / 0.2 + bends[:, 5] / 0.35), shot.fps)
    return pose


def _past_the_knee(pose: Pose, figure: HumanoidRig, side: str, shares: Array, fps: float) -> None:
    """Swing an arm that hangs out sideways, since the knee comes up to where it is."""
    arm, knee = fitting.PosedLimb(pose, figure, f"{side}.hand"), pose.head(figure.bones[f"{side}.shin"])
    out = unit(pose.turn(figure.bones["hips"]) @ outwards(side) * [1, 0, 1])
    lacking = (_KNEE_ROOM * figure.leg_length - ((arm.end - knee) * out).sum(-1)) / arm.span
    hangs = unit(arm.top - arm.end)[:, 1].clip(0)
    angles = shares * cover(lacking.clip(0, 0.6) * hangs, 0.3 * fps)
    pose.rotate(arm.upper, about(np.cross(out, UP), angles))


def place_hand(shot: StagedShot, side: str, turns: Array, wrists: Array, shares: Array, exact: Array) -> None:
    """Put the hand there on the frames that have a share. By that share, the elbow goes where it is easiest.

    An elbow that is nearly straight would snap, so its angle is smoothed, but for the frames that must be `exact`.
    """
    pose, figure, role = shot.pose, shot.figure, f"{side}.hand"
    hand, arm = figure.bones[role], fitting.PosedLimb(pose, figure, role)
    own, turns = pose.local(hand), np.where(shares[:, None, None] > 0, turns, pose.turn(hand))
    line, squares, twice = (
        unit(wrists - arm.top),
        arm.upper_length**2 + arm.lower_length**2,
        2 * arm.upper_length * arm.lower_length,
    )
    was, wanted = (
        np.arccos(((span**2 - squares) / twice).clip(-1, 1))
        for span in (arm.span, np.linalg.norm(wrists - arm.top, axis=-1))
    )
    wanted = np.maximum(wanted, shares * _LEAST_BEND)
    angles = was * (1 - shares) + smooth(wanted - was * (1 - shares), _CALM * shot.fps)
    angles += (wanted - angles) * smooth(np.interp(wanted, _WELL_BENT, [0, 1]), _CALM * shot.fps / 2)
    pinned = np.flatnonzero(exact | (shares == 0))
    angles += (
        Warp(pose.frames, 1, shot.fps, 2 * _CALM, 2 * _CALM).pin(pinned, (wanted - angles)[pinned, None]).solve()[:, 0]
    )
    arm.reach(arm.top + line * np.sqrt(squares + twice * np.cos(angles))[:, None], 1, shares > 0)

    arm = fitting.PosedLimb(pose, figure, role)
    easy = rotate(about(UP, headings(shot)), _SWIVEL * [outwards(side)[0], 1, 1])
    easy = easy - 0.8 * turns @ figure.hand_axes(side)[:, 0]
    elbow, easy = unit(np.cross(line, arm.hinge)), easy - line * (easy * line).sum(-1, keepdims=True)
    # A soft angle, which fades out where the easy side is unclear or right opposite.
    swivel = np.arctan2((np.cross(elbow, easy) * line).sum(-1), 0.15 + np.abs((elbow * easy).sum(-1)))
    pose.rotate(arm.upper, about(line, shares * smooth(swivel, 2 * _CALM * shot.fps)))

    along = unit(figure.segment(f"{side}.forearm"))
    roll = twist_angles(inverse(pose.turn(arm.lower)) @ turns @ inverse(own), along)
    pose.rotate(arm.lower, about(pose.turn(arm.lower) @ along, 0.6 * np.sin(roll) * (shares > 0)))
    pose.rotate(hand, turns @ inverse(pose.turn(hand)))
    shot.held[side] = np.maximum(shot.held.get(side, 0), shares)


def shape_fingers(pose: Pose, stages: list[tuple[dict[int, Array], Array]]) -> None:
    """Go to each shape in turn, by its shares [frames]."""
    wanted = {bone: pose.local(bone) for bone in stages[0][0]}
    for turns, shares in stages:
        wanted = {bone: blend(own, turns[bone], shares) for bone, own in wanted.items()}
    blending.towards(pose, wanted, np.ones(pose.frames))
