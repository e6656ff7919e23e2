"""Bends a solved pose onto key poses and targets, which retargeting misses where the two bodies differ."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from ..motion.ik import Limb
from ..motion.rotations import Array, from_rotation_vectors, inverse, rotate, to_rotation_vectors
from ..motion.warp import Warp
from .curves import cover
from .figure import HumanoidRig
from .floors import FloorMark
from .legs import tilt_up
from .pose import Pose
from .rig import UP
from .roles.anatomy import SIDES, numbered

_FADE, _TRAVEL_FADE = 0.33, 0.6  # s, over which a change of a joint and of the hips' place dies away.
_FOR_EVER = 1e3  # s. Fingers have no motion of their own, so they keep a key pose's shape until the next.
_ROUNDS = 30
_MOST_LEAN = np.radians(60)
_CHAINS = {"hand": ("upper_arm", "forearm"), "foot": ("thigh", "shin")}


@dataclass(frozen=True)
class RigGoals:
    """Key poses and targets in a rig's stage space, by frame. All of it fits in JSON."""

    # The frame, the head of the hips, and by name each bone's turn as a rotation vector.
    poses: list[tuple[int, list[float], dict[str, list[float]]]] = field(default_factory=list)
    # The frame, a role such as "left.hand", and where its head must be.
    targets: list[tuple[int, str, list[float]]] = field(default_factory=list)
    # Of some targets: the frame, the role, and the bone's turn as a rotation vector.
    turns: list[tuple[int, str, list[float]]] = field(default_factory=list)
    # The frame, a target's role or "pose", and the height of the floor that it was taken down from for the model.
    lifts: list[tuple[int, str, float]] = field(default_factory=list)
    floor: list[FloorMark] = field(default_factory=list)  # If the directions imply one that is not flat.
    waypoints: list[int] = field(default_factory=list)  # Their frames, and those of the ends of paths.

    def __bool__(self) -> bool:
        return bool(self.poses or self.targets)

    @property
    def is_raised(self) -> bool:
        return bool(self.floor)

    def lowered(self, floor: Array | None = None) -> "RigGoals":
        """For motion that is still on a flat floor, or on one of these heights [frames]."""
        lifts = {(frame, role): lift - (0 if floor is None else floor[frame]) for frame, role, lift in self.lifts}
        poses = [
            (frame, (hips - UP * lifts.get((frame, "pose"), 0)).tolist(), turns) for frame, hips, turns in self.poses
        ]
        targets = [(frame, role, (at - UP * lifts.get((frame, role), 0)).tolist()) for frame, role, at in self.targets]
        return replace(self, poses=poses, targets=targets)

    def repeated(self, steps: Iterable[tuple[int, Array]]) -> "RigGoals":
        """A copy for each step: later by some frames, and moved by an offset [3]."""
        copies = RigGoals()
        for later, offset in steps:
            copies.poses.extend((frame + later, (offset + hips).tolist(), turns) for frame, hips, turns in self.poses)
            copies.targets.extend((frame + later, role, (offset + at).tolist()) for frame, role, at in self.targets)
            copies.turns.extend((frame + later, role, turn) for frame, role, turn in self.turns)
            copies.lifts.extend((frame + later, role, lift) for frame, role, lift in self.lifts)
            copies.floor.extend((frame + later, (offset + at).tolist()) for frame, at in self.floor)
            copies.waypoints.extend(frame + later for frame in self.waypoints)
        return copies


def turns_of(figure: HumanoidRig, named: dict[str, list[float]]) -> dict[int, Array]:
    """A key pose's turns [3, 3], by bone."""
    index, turns = figure.rig.index, from_rotation_vectors(list(named.values()))
    return {index[name]: turn for name, turn in zip(named, turns, strict=True) if name in index}


def can_reach(figure: HumanoidRig, role: str) -> bool:
    side, _, end = role.partition(".")
    return role == "hips" or figure.has(*(f"{side}.{part}" for part in _CHAINS[end]))


def tip(pose: Pose, figure: HumanoidRig, role: str) -> Array:
    """[frames, 3]: where a wrist or an ankle is."""
    side, _, end = role.partition(".")
    lower = f"{side}.{_CHAINS[end][1]}"
    return pose.carry(figure.bones[lower], figure.end(lower))


def ends_of(figure: HumanoidRig) -> list[str]:
    """The roles of the hands and feet that have a whole limb."""
    return [f"{side}.{end}" for end, chain in _CHAINS.items() for side in figure.sides_with(*chain, end)]


def reach_all(pose: Pose, figure: HumanoidRig, places: dict[str, Array]) -> None:
    """Bring wrists and ankles to places [frames, 3] that are near. Hands and feet keep their turns in the world."""
    for role, goal in places.items():
        turn, strayed = pose.turn(figure.bones[role]), np.abs(goal - tip(pose, figure, role)).max(1)
        PosedLimb(pose, figure, role).reach(goal, 0.999, strayed > 1e-5 * figure.leg_length)
        pose.rotate(figure.bones[role], turn @ inverse(pose.turn(figure.bones[role])))


def part(pose: Pose, frames: Array) -> Pose:
    turns, heads = ({bone: values[frames] for bone, values in each.items()} for each in (pose.turns, pose.heads))
    return replace(pose, frames=len(frames), turns=turns, heads=heads)


def fit(
    pose: Pose,
    figure: HumanoidRig,
    goals: RigGoals,
    contacts: Array,
    fps: float,
    kept: Iterable[int] = (),
    floor: bool = True,
) -> None:
    """Change the pose smoothly, with planted feet staying planted. The `kept` frames stay as they are.

    With `floor`, the feet are kept above where they stand at rest.
    """
    goals = replace(goals, targets=[each for each in goals.targets if can_reach(figure, each[1])])
    if not goals:
        return
    hands = [figure.bones[f"{side}.hand"] for side in figure.sides_with("hand")]
    fingers = {bone for role, bone in figure.bones.items() if role.count(".") == 2}
    fingers |= {bone for hand in hands for bone in figure.rig.below(hand) if bone in pose.turns}
    fingers -= {bone for role, bone in figure.bones.items() if role.count(".") < 2}
    pose.turns |= {bone: pose.turn(bone) for bone in fingers if goals.poses}

    frames = np.unique([*kept, *(each[0] for each in (*goals.poses, *goals.targets))])
    keys, hips = part(pose, frames), figure.bones["hips"]
    for frame, head, named in goals.poses:
        row = np.searchsorted(frames, frame)
        keys.heads[hips][row] = head
        for bone, turn in turns_of(figure, named).items():
            if bone in keys.turns:
                keys.turns[bone][row] = turn
    floors = _toe_floors(pose, figure) if floor else {}
    if goals.targets:
        key_floors = _toe_floors(keys, figure) if floor else {}
        _reach_targets(keys, figure, goals, frames)
        lift_toes(keys, figure, key_floors)
        _turn_ends(keys, figure, goals, frames)

    feet = [f"{side}.foot" for side in figure.sides_with("thigh", "shin")]
    ankles = {foot: tip(pose, figure, foot) for foot in feet}
    shaped = np.isin(frames, [*kept, *(each[0] for each in goals.poses)])
    _meet(pose, hips, keys, frames, fps, fingers, shaped)
    for foot, ankle in ankles.items():
        planted = contacts.reshape(-1, 2, 2)[:, SIDES.index(foot.partition(".")[0])].any(-1)
        held, still = planted[1:] & planted[:-1], np.zeros((pose.frames - 1, 3))
        misses = tip(keys, figure, foot) - ankle[frames]
        change = Warp(pose.frames, 3, fps, _FADE).hold(held, still).pin(frames, misses).solve()
        rise = Warp(pose.frames, 1, fps, _FADE).hold(held, still[:, :1]).pin(frames, misses[:, 1:2])
        lowest = (figure.end(foot.replace("foot", "shin"))[1] - ankle[:, 1]).clip(max=0)
        change[:, 1] = rise.solve_between(lowest) if floor else rise.solve()[:, 0]
        ankles[foot] = ankle + change
    stand_on(pose, figure, ankles, frames, fps)
    lift_toes(pose, figure, floors)
    _meet(pose, hips, keys, frames, fps, fingers, shaped)


def _meet(pose: Pose, hips: int, keys: Pose, frames: Array, fps: float, fingers: set[int], shaped: Array) -> None:
    """Fade each joint's difference from the keys into the frames around them. Fingers use only `shaped` keys."""

    def spread(misses: Array, at: Array, reach: float) -> Array:
        return Warp(pose.frames, misses.shape[1], fps, reach).pin(at, misses).solve()

    before = {bone: pose.local(bone) for bone in pose.turns}
    for bone in sorted(before, key=pose.depth):
        misses = to_rotation_vectors(keys.local(bone) @ inverse(before[bone][frames]))
        rows, reach = (shaped, _FOR_EVER) if bone in fingers else (slice(None), _FADE)
        change = from_rotation_vectors(spread(misses[rows], frames[rows], reach))
        pose.turns[bone] = pose.turn(pose.parents[bone]) @ change @ before[bone]
    pose.heads[hips] = pose.heads[hips] + spread(keys.heads[hips] - pose.heads[hips][frames], frames, _TRAVEL_FADE)


def stand_on(pose: Pose, figure: HumanoidRig, ankles: dict[str, Array], frames: Array, fps: float) -> None:
    """Where a leg is too short the hips come down a little, but not at the keys."""
    if not ankles:
        return
    short = [PosedLimb(pose, figure, foot).shortfall(ankle, 0.6) for foot, ankle in ankles.items()]
    drop = cover(np.linalg.norm(short, axis=-1).max(0).clip(max=0.1 * figure.leg_length), 0.08 * fps)[:, None]
    drop += Warp(pose.frames, 1, fps, 0.1).pin(frames, -drop[frames]).solve()
    pose.heads[figure.bones["hips"]] = pose.heads[figure.bones["hips"]] - UP * drop.clip(min=0)
    for foot, ankle in ankles.items():
        PosedLimb(pose, figure, foot).reach(ankle, 0.6)


def _toe_floors(pose: Pose, figure: HumanoidRig) -> dict[str, Array]:
    """How low each toe may go [frames]: to its height at rest, or where it is already."""
    toes = {side: figure.bones[f"{side}.toe"] for side in figure.sides_with("foot", "toe")}
    return {side: pose.head(toe)[:, 1].clip(max=figure.heads[toe, 1]) for side, toe in toes.items()}


def lift_toes(pose: Pose, figure: HumanoidRig, floors: dict[str, Array]) -> None:
    """A foot that was lowered while it pointed down turns about its ankle, out of the floor."""
    for side, floor in floors.items():
        foot, toe = figure.bones[f"{side}.foot"], figure.bones[f"{side}.toe"]
        ankle = pose.head(foot)
        pose.rotate(foot, tilt_up(pose.head(toe) - ankle, (floor - ankle[:, 1]).clip(max=0)))


def _reach_targets(keys: Pose, figure: HumanoidRig, goals: RigGoals, frames: Array) -> None:
    """A body whose limb is too short leans, bends its knees and shifts its weight, with its feet where they were."""
    places = {f"{side}.foot": tip(keys, figure, f"{side}.foot") for side in figure.sides_with("thigh", "shin")}
    is_set = _set_hips(keys, figure, goals, frames)
    goals = replace(goals, targets=[each for each in goals.targets if each[1] != "hips"])
    asked = {role: np.zeros((len(frames), 1), bool) for _, role, _ in goals.targets}
    places |= {role: tip(keys, figure, role) for role in asked}
    for frame, role, place in goals.targets:
        row = np.searchsorted(frames, frame)
        places[role][row], asked[role][row] = place, True
    hips, spine = figure.bones["hips"], [figure.bones[role] for role in numbered(figure.bones, "spine")]
    is_free = np.any([is_set, *asked.values()], axis=0) & ~np.isin(frames, [each[0] for each in goals.poses])[:, None]
    leaned = np.zeros((len(frames), 1))
    for _ in range(_ROUNDS):
        for role in sorted(places, key=lambda role: role.endswith("foot")):
            limb, is_hand = PosedLimb(keys, figure, role), role.endswith("hand")
            need = limb.shortfall(places[role], 0.9) * is_free * (asked[role] if is_hand else 1)
            keys.heads[hips] = keys.heads[hips] + (0.3 if is_hand else 0.8) * need * ~is_set
            if is_hand and spine:
                lever = limb.top - keys.head(spine[0])
                lean = 0.4 * np.cross(lever, need) / (lever**2).sum(-1, keepdims=True) * (leaned < _MOST_LEAN)
                leaned += np.linalg.norm(lean, axis=-1, keepdims=True)
                for bone in spine[:2]:
                    keys.rotate(bone, from_rotation_vectors(lean / len(spine[:2])))
    for role, goal in places.items():
        wanted = asked.get(role, False) | (is_free & role.endswith("foot"))
        PosedLimb(keys, figure, role).reach(goal, 0.95, wanted[:, 0])


def _set_hips(keys: Pose, figure: HumanoidRig, goals: RigGoals, frames: Array) -> Array:
    """Meet the targets for the hips, and return which keys [keys, 1] have one. The feet keep their turns."""
    asked = {frame: place for frame, role, place in goals.targets if role == "hips"}
    if asked:
        feet = {bone: keys.turn(bone) for role, bone in figure.bones.items() if role.endswith(".foot")}
        keys.heads[figure.bones["hips"]][np.searchsorted(frames, list(asked))] = list(asked.values())
        _turn_ends(keys, figure, replace(goals, turns=[each for each in goals.turns if each[1] == "hips"]), frames)
        for bone, turn in feet.items():
            keys.rotate(bone, turn @ inverse(keys.turn(bone)))
    return np.isin(frames, list(asked))[:, None]


def _turn_ends(keys: Pose, figure: HumanoidRig, goals: RigGoals, frames: Array) -> None:
    for role in filter(figure.has, sorted({role for _, role, _ in goals.turns})):
        now = keys.turn(figure.bones[role])
        asked = {frame: turn for frame, each, turn in goals.turns if each == role}
        wanted = now.copy()
        wanted[np.searchsorted(frames, list(asked))] = from_rotation_vectors(list(asked.values()))
        keys.rotate(figure.bones[role], wanted @ inverse(now))


class PosedLimb(Limb):
    """An arm or a leg as the pose has it now."""

    def __init__(self, pose: Pose, figure: HumanoidRig, role: str) -> None:
        side, _, end = role.partition(".")
        roles = [f"{side}.{each}" for each in _CHAINS[end]]
        self.pose, (self.upper, self.lower) = pose, (figure.bones[each] for each in roles)
        super().__init__(pose.head(self.upper), pose.head(self.lower), tip(pose, figure, role))
        self.foot = figure.bones.get(role) if end == "foot" else None
        # A bent limb keeps its plane. A straight one bends about the joint's usual axis.
        usual, seen = rotate(pose.turn(self.lower), figure.limb_axes(roles[1])[:, 1]), self.normal()
        lacking = (0.3 - np.linalg.norm(seen, axis=-1, keepdims=True)).clip(min=0)
        self.hinge = seen + 2 * lacking * usual

    def reach(self, goal: Array, slack: float, wanted: Array | None = None) -> None:
        """A foot keeps its turn in the world, and a hand its angle to the forearm."""
        pose = self.pose
        upper, lower = self.turns_to(goal, self.hinge, slack)
        if wanted is not None:
            upper, lower = (np.where(wanted[:, None, None], turn, np.eye(3)) for turn in (upper, lower))
        pose.rotate(self.upper, upper)
        pose.rotate(self.lower, lower @ inverse(upper))
        if self.foot is not None:
            pose.rotate(self.foot, inverse(lower))
