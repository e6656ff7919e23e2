"""Makes edits to a pose, and so to clips. The clip that they start from stays as it is."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..errors import refusal
from ..motion import travel
from ..motion.cleanup import hinges
from ..motion.clip import Clip, noted, with_fingers
from ..motion.constraints import listed
from ..motion.retime import resample, retimed
from ..motion.rotations import Array
from ..motion.splicing import part, shifted
from ..retarget import source
from ..retarget.figure import HumanoidRig
from ..retarget.pose import Pose
from ..retarget.roles.anatomy import SIDES
from . import blending, cycling, hands, mirror, parts, stances
from .blending import Span
from .clip_pose import ClipPose
from .settings import OTHER, STILL, Edits

LAYER_EASE = 0.5  # s
_NEAR_ENOUGH = 0.01  # m, from a pin.

Warn = Callable[[str], object]
Track = tuple[Array | None, Array]  # A pinned hand's turns, if it has any to keep, and its places.


def edited(clip: Clip, edits: Edits, warn: Warn = lambda warning: None) -> Clip:
    edits.check(0, clip.frames - 1)
    if not edits:
        return clip
    source.check(clip)
    is_in_place = edits.travel == "in_place" if edits.travel else travel.removed(clip) is not None
    if edits.travel and not is_in_place and travel.removed(clip) is None:
        clip = shifted(clip, way) if (way := found_travel(clip, warn)) is not None else clip
    clip = travel.restored(clip)
    if edits.range:
        clip = part(clip, slice(edits.range[0], edits.range[1] + 1))
    if edits.speed != 1:
        clip = hinges.limited(retimed(clip, edits.speed))
    if edits.mirror:
        clip = mirror.mirrored(clip)
    if edits.loop:
        clip = cycling.looped(clip, None if edits.for_rig else edits.loop_speed, edits.direction, warn)
        replace(edits, range=None, speed=1.0).check(0, clip.frames - 1)
    if edits.layer:
        clip = _layered(clip, resample(edits.layer, clip.fps), edits)
    if edits.stance:
        clip = noted(settled(clip, edits.stance), stance=True)
    if is_in_place:
        clip = travel.in_place(clip)
    if edits.for_rig:
        return noted(clip, on_rig=replace(edits, mirror=False, travel=None).entry())
    return _with_hands(clip, edits, warn) if edits.hands or edits.pins else clip


def found_travel(clip: Clip, warn: Warn) -> Array | None:
    """For a take that Kinemime took no travel out of: what its steps on the spot would give it."""
    way = cycling.stepped(clip)
    if (
        way is None
        and np.ptp(clip.root_positions[:, ::2], axis=0).max() < 0.3 * source.SourceMotion(clip).figure.leg_length
    ):
        warn("The take has no travel to put back: none was taken out of it, and it takes no steps.")
    return way


def settled(clip: Clip, stance: Clip) -> Clip:
    """The clip, beginning and ending in a stance of one frame."""
    puppet = ClipPose(with_fingers(clip) if _has_own_fingers(stance) else clip)
    at_home = stances.home(puppet.playing(stance), puppet.figure, np.zeros(3))
    contacts = stances.settle(puppet.pose, puppet.figure, at_home, puppet.contacts, clip.fps)
    contacts[[0, -1]] = stance.contacts  # They say where the floor is, so the stance stands alike in every clip.
    return hinges.fitted(replace(puppet.clip(), contacts=contacts))


def _has_own_fingers(clip: Clip) -> bool:
    return any(role.count(".") == 2 for role in source.SourceMotion(clip).figure.bones)


def _layered(clip: Clip, layer: Clip, edits: Edits) -> Clip:
    puppet = ClipPose(with_fingers(clip) if _has_own_fingers(layer) else clip)
    span = edits.layer_range or (0, clip.frames - 1)
    other = puppet.playing(travel.restored(layer))
    blending.layer(puppet.pose, puppet.figure, other, edits.parts, span, LAYER_EASE * clip.fps)
    result = hinges.fitted(puppet.clip())
    if parts.expanded(edits.parts).isdisjoint(parts.PARTS["lower_body"]):
        return result
    return replace(
        result, contacts=source.SourceMotion(replace(result, contacts=np.zeros_like(clip.contacts))).contacts
    )


def _with_hands(clip: Clip, edits: Edits, warn: Warn) -> Clip:
    puppet = ClipPose(with_fingers(clip) if edits.hands else clip)
    pose, figure = puppet.pose, puppet.figure
    for side, shape in edits.hands.items():
        shape_hand(pose, figure, side, shape, edits.hands_range, clip.fps)
    for side in pinning_order(edits):
        if isinstance(target := edits.pins[side], str) and target not in (OTHER, STILL):
            raise refusal(
                '{:option}: a clip has no object "{}". Give {}, {} or X Y Z, or add a {--rig} whose file holds that '
                "object.",
                f"pin_{side}",
                target,
                OTHER,
                STILL,
            )
        goal = target if isinstance(target, str) else np.array(target) @ figure.to_world
        pin_hand(pose, figure, side, track(pose, figure, side, goal, edits.pin_range), edits.pin_range, clip.fps, warn)
    return hinges.fitted(puppet.clip())


def shape_hand(pose: Pose, figure: HumanoidRig, side: str, shape: str | Clip, span: Span | None, fps: float) -> None:
    """Fingers that are to be unkeyed go to rest."""
    if shape == parts.UNKEYED:
        wanted = {bone: np.eye(3) for bone in parts.bones_of([f"{side}_arm"], figure.bones, pose.parents)}
        hand = figure.bones.get(f"{side}.palm", figure.bones.get(f"{side}.hand", -1))
        wanted = {bone: turn for bone, turn in wanted.items() if bone != hand and figure.rig.holds[hand, bone]}
    else:
        wanted = hands.shaped_like(hands.shape(shape) if isinstance(shape, str) else shape, pose, figure, side)
    blending.towards(pose, wanted, blending.weights(pose.frames, span, hands.SHAPE_EASE * fps))


def pinning_order(edits: Edits) -> list[str]:
    """A hand that follows the other comes after it."""
    return sorted(edits.pins, key=lambda side: edits.pins[side] == OTHER)


def track(pose: Pose, figure: HumanoidRig, side: str, target: str | Array, span: Span | None) -> Track:
    """Where a hand must be on every frame, for OTHER, STILL or places on the stage."""
    hand, first = hands.wrist(pose, figure, side), span[0] if span else 0
    if not isinstance(target, str):
        return None, np.broadcast_to(target, (pose.frames, 3))
    if target == OTHER:
        return hands.carried(hand, hands.wrist(pose, figure, SIDES[side == "left"]), first)
    return hands.carried(hand, (pose.turn(-1), np.zeros((pose.frames, 3))), first)


def pin_hand(
    pose: Pose, figure: HumanoidRig, side: str, goal: Track, span: Span | None, fps: float, warn: Warn, zero: int = 0
) -> Array:
    """Return which frames are pinned and within reach. In the warning, the pose's first frame is number `zero`."""
    shares = blending.weights(pose.frames, span, hands.PIN_EASE * fps)
    beyond = hands.pin(pose, figure, side, *goal, shares) * (shares == 1)
    if len(far := np.flatnonzero(beyond > _NEAR_ENOUGH)):
        warn(
            f"The {side} hand's pin is up to {100 * beyond.max():.0f} cm out of her reach at {listed(far + zero)}. "
            "Move it nearer, or shorten the range."
        )
    return (shares == 1) & (beyond < 1e-6)
