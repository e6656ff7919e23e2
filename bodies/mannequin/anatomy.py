"""Which joints of a skeleton carry the mannequin's parts."""

from dataclasses import dataclass

from ...motion.skeleton import Skeleton


@dataclass(frozen=True)
class Side:
    """The joints about which one arm and one leg turn."""

    shoulder: int
    elbow: int
    wrist: int
    hip: int
    knee: int
    ankle: int
    toe: int | None


@dataclass(frozen=True)
class Anatomy:
    """The spine, neck, clavicles and fingers follow from these and the hierarchy."""

    left: Side
    right: Side
    head: int | None
    ankle_height: float | None = None  # Above the sole, in metres. None: judge it from the rest pose.


# Shoulder, elbow, wrist, hip, knee, ankle and toe; the head; and where the models' clips plant an ankle.
_SOMA = ("{Side}Arm {Side}ForeArm {Side}Hand {Side}Leg {Side}Shin {Side}Foot {Side}ToeBase", "Head", 0.076)
_KNOWN: dict[str, tuple[str, str | None, float]] = {
    "soma30": _SOMA,
    "soma77": _SOMA,
    "smplx": (
        "{side}_shoulder {side}_elbow {side}_wrist {side}_hip {side}_knee {side}_ankle {side}_foot",
        "head",
        0.08,
    ),
    "g1": (
        "{side}_shoulder_roll_skel {side}_elbow_skel {side}_wrist_pitch_skel "
        "{side}_hip_roll_skel {side}_knee_skel {side}_ankle_roll_skel {side}_toe_base",
        None,
        0.036,
    ),
}


def known(skeleton: Skeleton) -> Anatomy | None:
    """Return the anatomy of a built-in skeleton."""
    if not skeleton.is_built_in:
        return None
    joints, head, ankle_height = _KNOWN[skeleton.name]
    left, right = (
        Side(*map(skeleton.names.index, joints.format(side=side, Side=side.title()).split()))
        for side in ("left", "right")
    )
    return Anatomy(left, right, skeleton.names.index(head) if head else None, ankle_height)
