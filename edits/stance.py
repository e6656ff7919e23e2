"""Makes a motion begin and end at rest in a stance, so that any two that share it join without a pop."""

from dataclasses import replace

import numpy as np

from ..errors import KinemimeError
from ..motion.clip import noted
from ..motion.rotations import Array, blend, inverse, twist_angles
from ..motion.splicing import LEVEL, wrapped
from ..motion.warp import runs, smoothstep
from ..retarget import fitting, source
from ..retarget.figure import HumanoidRig
from ..retarget.fitting import part
from ..retarget.pose import Pose
from ..retarget.rig import UP
from ..retarget.roles.anatomy import SIDES, main_roles
from . import blending
from .blending import Span
from .editable import Editable, EditableClip
from .settings import Edits

_SAME_SPOT = 0.35  # Legs' lengths. A motion that ends as near as this to where it began is meant to stay there.
_EIGHTH = np.pi / 4
_SHORTEST, _LONGEST = 0.3, 1.0  # s that it takes to leave the stance.
_STEP = 0.02  # Legs' lengths. A planted foot that must go further is lifted.
_STRIDE = 0.15  # One that must go further still cannot wait for its next step, or the body would leave it behind.
_ROUNDS, _CLOSE = 4, 0.001  # The second is in legs' lengths.


def label(edits: Edits) -> str | None:
    return "stance" if edits.stance else None


def check(edits: Edits, frames: Span) -> None:
    if edits.stance:
        source.check(edits.stance)
        if frames[1] - frames[0] < 3:
            raise KinemimeError("A take needs at least 4 frames to begin and end in a stance. Use a longer one.")


def apply(take: Editable, edits: Edits) -> None:
    assert edits.stance
    shown, figure = take.playing(edits.stance), take.figure
    stance = home(shown, figure, take.origin)
    take.restore_travel()
    follow = edits.for_rig and not isinstance(take, EditableClip)  # The clip's ends were put in their places already.
    contacts = _settle(take.pose, figure, stance, take.contacts(), take.fps, follow)
    if isinstance(take, EditableClip):
        contacts[[0, -1]] = edits.stance.contacts  # They say where the floor is, so it stands alike in every clip.
        take.clip = noted(replace(take.clip, contacts=contacts), stance=True)
    # A rig's own IK bends a limb in its own way, so both ends are measured on it and corrected.
    for _ in range(_ROUNDS * bool(figure.rig.links)):
        take.commit()
        seen = {role: take.place(role)[1] for role in fitting.ends_of(figure)}
        if _correct(take.pose, figure, stance, seen, take.fps) < _CLOSE:
            take.discard()
            break


def home(stance: Pose, figure: HumanoidRig, origin: Array) -> Pose:
    """A stance that was caught far along a path, or turned away, is brought to the `origin` to face ahead."""
    hips = figure.bones["hips"]
    facing = float(twist_angles(stance.turn(hips)[0], UP))
    found = blending.turned(stance, hips, -facing * (abs(facing) > np.radians(60)))
    is_near = np.linalg.norm((stance.head(hips) - origin) * LEVEL) < _SAME_SPOT * figure.leg_length
    found.heads[hips] = stance.head(hips) if is_near else origin * LEVEL + stance.head(hips) * UP
    return found


def placed(stance: Pose, figure: HumanoidRig, end: Pose) -> Pose:
    """The stance where a motion's `end` of one frame has got to. Small turns and strays are not followed."""
    hips = figure.bones["hips"]
    turn, look = (
        float(wrapped(twist_angles(end.turn(bone)[0], UP) - twist_angles(stance.turn(bone)[0], UP)))
        for bone in (hips, figure.bones.get("head", hips))
    )
    turn *= abs(look) > abs(turn) / 2  # In a kick or a punch the hips swing round, but the head still faces the target.
    found = blending.turned(stance, hips, round(turn / _EIGHTH) * _EIGHTH * (abs(turn) > 0.9 * _EIGHTH))
    found.heads[hips] = stance.head(hips)
    feet = [figure.bones[f"{side}.foot"] for side in figure.sides_with("foot")]
    ways = np.array([(end.head(bone) - found.head(bone))[0] for bone in (hips, *feet)]) * LEVEL
    has_left = np.linalg.norm(ways, axis=-1).min() > _SAME_SPOT * figure.leg_length  # In a lunge, one foot stays.
    found.heads[hips] = stance.head(hips) + ways[0] * has_left
    return found


def _settle(pose: Pose, figure: HumanoidRig, stance: Pose, contacts: Array, fps: float, follow: bool) -> Array:
    """Change both ends of the motion, and return its new contacts. With `follow`, each end stays on its own spot."""
    contacts, hips, half = np.array(contacts, bool), figure.bones["hips"], (pose.frames + 1) // 2
    for rows in (np.arange(half), pose.frames - 1 - np.arange(half)):
        side = part(pose, rows)
        stance = placed(stance, figure, part(side, np.zeros(1, int)))
        if follow:
            stance.heads[hips] = stance.head(hips) * UP + side.head(hips)[:1] * LEVEL
        side, contacts[rows] = _leaving(side, figure, stance, contacts[rows], fps)
        for bone, turn in side.turns.items():
            pose.turns[bone] = np.array(pose.turn(bone))
            pose.turns[bone][rows] = turn
        pose.heads[hips] = np.array(pose.head(hips))
        pose.heads[hips][rows] = side.head(hips)
    return contacts


def _correct(pose: Pose, figure: HumanoidRig, stance: Pose, seen: dict[str, Array], fps: float) -> float:
    """Take out the little by which settled ends miss the stance. Return how much that was, in legs' lengths.

    `seen` is where wrists and ankles really are, by role: a rig's IK may squash a limb where the pose would bend it.
    """
    hips, joints = figure.bones["hips"], [figure.bones[role] for role in main_roles(figure.bones)]
    ends = np.array([0, pose.frames - 1])
    before, wanted = part(pose, ends), {bone: pose.local(bone) for bone in joints}
    goals = {role: fitting.tip(pose, figure, role) for role in seen}
    for frame in ends.tolist():
        aim = placed(stance, figure, part(pose, np.array([frame])))
        shares = blending.weights(pose.frames, (frame, frame), min(_SHORTEST * fps, pose.frames / 2 - 1))
        for bone, turn in blending.locals_of(aim, pose, joints).items():
            wanted[bone] = blend(np.eye(3), turn @ wanted[bone][frame].T, shares) @ wanted[bone]
        aim.heads[hips] = aim.head(hips) * UP + pose.head(hips)[frame] * LEVEL
        pose.heads[hips] = pose.head(hips) + np.outer(shares, aim.head(hips) - pose.head(hips)[frame])
        for role, places in seen.items():
            goals[role] = goals[role] + np.outer(shares, fitting.tip(aim, figure, role) - places[frame])
    blending.towards(pose, wanted, np.ones(pose.frames))
    fitting.reach_all(pose, figure, goals)
    return max(float(np.abs(pose.head(bone)[ends] - before.head(bone)).max()) for bone in joints) / figure.leg_length


def _leaving(pose: Pose, figure: HumanoidRig, stance: Pose, contacts: Array, fps: float) -> tuple[Pose, Array]:
    """The motion as it sets off from the stance. Its last frame stays as it is."""
    hips, times = figure.bones["hips"], np.arange(pose.frames)
    joints = [figure.bones[role] for role in main_roles(figure.bones)]
    places = np.stack([pose.head(bone) for bone in joints], 1) / figure.leg_length
    miss = np.linalg.norm(places[0] - [stance.head(bone)[0] / figure.leg_length for bone in joints], axis=-1).max()
    length = max(min(round(min(_SHORTEST + 1.2 * np.sqrt(miss), _LONGEST) * fps), pose.frames - 1), 1)
    shares = (times / length).clip(max=1)
    if pose.frames > 2 and np.linalg.norm(places[1] - places[0], axis=-1).mean() * fps > 0.1:
        # Time starts from a standstill and catches up, which leaves planted feet where they are.
        slowed = times - length * shares * (1 - shares) ** 2
        pose, contacts = _sampled(pose, hips, slowed), contacts[np.rint(slowed).astype(int)]

    feet = [f"{side}.foot" for side in figure.sides_with("thigh", "shin", "foot")]
    ankles = {foot: fitting.tip(pose, figure, foot) for foot in feet}
    soles = {foot: pose.turn(figure.bones[foot]) for foot in feet}
    toes = {side: figure.bones[f"{side}.toe"] for side in figure.sides_with("foot", "toe")}
    floors = {side: pose.head(toe)[: length + 1, 1].clip(max=stance.head(toe)[0, 1]) for side, toe in toes.items()}
    stays = 1 - smoothstep(shares)
    blending.towards(pose, blending.locals_of(stance, pose, range(len(pose.parents))), stays)
    pose.heads[hips] = pose.head(hips) + stays[:, None] * (stance.head(hips) - pose.head(hips)[0])
    first, steps = part(pose, np.zeros(1, int)), 0
    for foot in feet:
        column = 2 * SIDES.index(foot.partition(".")[0])
        away, planted = fitting.tip(stance, figure, foot)[0] - ankles[foot][0], contacts[:, column : column + 2]
        far, gone = np.linalg.norm(away) / figure.leg_length, shares
        swings = [run for run in runs(~planted[: length + 1].any(1)) if run.stop - run.start > 0.2 * fps]
        if swings and (far < _STRIDE or swings[0].start < length / 4):
            gone = (times - swings[0].start) / (swings[0].stop - 1 - swings[0].start)
        elif far > _STEP:
            gone, steps = (2 * shares - steps).clip(0, 1), steps + 1
            ankles[foot] = ankles[foot] + np.outer(
                np.sin(np.pi * gone) ** 2, UP * min(far / 3, 0.07) * figure.leg_length
            )
            planted[(gone > 0) & (gone < 1)] = False
        left = 1 - smoothstep(gone)
        lowest = ankles[foot][:, 1].clip(max=ankles[foot][0, 1] + away[1])
        ankles[foot] = ankles[foot] + np.outer(left, away)
        ankles[foot][:, 1] = ankles[foot][:, 1].clip(min=lowest)
        soles[foot] = blend(np.eye(3), stance.turn(figure.bones[foot]) @ soles[foot][0].T, left) @ soles[foot]

    moving = part(pose, times[: length + 1])
    fitting.stand_on(moving, figure, {foot: ankles[foot][: length + 1] for foot in feet}, np.array([0, length]), fps)
    for foot in feet:
        moving.rotate(figure.bones[foot], soles[foot][: length + 1] @ inverse(moving.turn(figure.bones[foot])))
    fitting.lift_toes(moving, figure, floors)
    for bone, turn in moving.turns.items():
        pose.turns[bone] = np.concatenate([first.turn(bone), turn[1:length], pose.turn(bone)[length:]])
    pose.heads[hips] = np.concatenate([first.head(hips), moving.head(hips)[1:length], pose.head(hips)[length:]])
    return pose, contacts


def _sampled(pose: Pose, hips: int, times: Array) -> Pose:
    rows, shares = times.astype(int), times % 1
    found, following = part(pose, rows), part(pose, (rows + 1).clip(max=pose.frames - 1))
    found.turns = {bone: blend(turn, following.turns[bone], shares) for bone, turn in found.turns.items()}
    found.heads[hips] += shares[:, None] * (following.heads[hips] - found.heads[hips])
    return found
