"""The report on a retarget: what was mapped, the measured errors, and warnings."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ..motion.rotations import Array
from . import facing
from .legs import feet_of
from .roles.anatomy import chains
from .solve import Solution
from .source import HUMAN_LEG

VERSION = 1


@dataclass(frozen=True)
class RetargetReport:
    """Lengths are at the rig's own size. A figure is None if the rig or the clip lacks what it measures."""

    rig: str
    frames: int
    fps: float
    mapped: tuple[str, ...]
    at_rest: tuple[str, ...]  # Chains that the rig has and the clip does not move.
    rest_correction_deg: float | None
    rest_correction_role: str | None
    limb_match: float | None  # The mean cosine between the worst limb segment and the source's.
    lowest_toe_cm: float | None  # Above its height at rest, or the lowest point of a sole above the floor.
    foot_slide_cm_s: float | None
    source_foot_slide_cm_s: float | None
    distance_m: float
    warnings: tuple[str, ...]

    def as_dict(self) -> dict[str, Any]:
        plain = {key: list(value) if isinstance(value, tuple) else value for key, value in asdict(self).items()}
        return {"version": VERSION} | plain


def measure(solution: Solution, *, in_place: bool) -> RetargetReport:
    source, figure, pose = solution.source, solution.figure, solution.pose
    groups = {name: roles for name, roles in chains(figure.bones).items() if roles}
    mapped = [name for name, roles in groups.items() if solution.moved.intersection(roles)]
    corrections = solution.corrections()
    corrected = max(corrections, key=corrections.__getitem__, default=None)
    matches = solution.matches()
    warnings = [
        f"The {name} is not mapped, so it does not move. Choose its bones in the bone map."
        for name in ("left arm", "right arm", "left leg", "right leg")
        if name not in groups
    ]
    if corrected and corrections[corrected] > np.radians(135):
        warnings.append(
            f"At rest, {corrected} points the other way from the source's. Check the sides in the bone map."
        )
    if facing.is_reversed(figure):
        warnings.append(
            "The bone map has left and right swapped, so the character goes backwards. Left is the character's own, "
            "whatever the bones are called. Press Detect Bones, or leave the map out."
        )
    judged = matches | solution.arms
    worst = min(judged, key=judged.__getitem__, default=None)
    if worst and judged[worst] < 0.92:
        angle = np.degrees(np.arccos(judged[worst]))
        warnings.append(
            f"{worst} is about {angle:.0f} degrees off the source. Check its bone and its offset in the map."
        )

    lowest = slide = source_slide = None
    if feet := feet_of(source, figure):
        joints = np.concatenate([foot.joints(pose) for foot in feet], 1)
        columns = np.concatenate([np.arange(4)[foot.columns] for foot in feet])
        toe = 100 * float((joints[..., 1] - np.concatenate([foot.levels for foot in feet]))[:, 1::2].min())
        lowest = min([toe, *(100 * float(foot.clearance(pose).min()) for foot in feet if foot.sole)])
        slide = _slide(joints, source.contacts[:, columns], source.fps)
        source_slide = _slide(solution.scale * source.feet[:, columns], source.contacts[:, columns], source.fps)
        size = figure.leg_length / HUMAN_LEG
        if (toe if solution.is_exact else lowest) < -size:  # If the clip plays unchanged, the map is not the cause.
            warnings.append(f"A toe goes {-lowest:.1f} cm below the floor. Check the feet in the bone map.")
        if slide is not None and source_slide is not None and slide - source_slide > size:
            warnings.append(
                f"Planted feet slide {slide:.1f} cm/s, and {source_slide:.1f} in the source. Check the legs in the map."
            )
        if (depth := _hands_depth(solution, min(foot.floor for foot in feet))) > 5 * size:
            warnings.append(
                f"The arms are so long that the fingers go about {depth:.0f} cm below the floor. "
                "Raise Arm Spacing in the bone map."
            )
    steps = np.diff(pose.carry(figure.bones["hips"], figure.pelvis)[:, ::2], axis=0)
    return RetargetReport(
        rig=figure.rig.name,
        frames=pose.frames,
        fps=round(source.fps, 3),
        mapped=tuple(mapped),
        at_rest=tuple(name for name in groups if name not in mapped),
        rest_correction_deg=_rounded(np.degrees(corrections[corrected]) if corrected else None, 1),
        rest_correction_role=corrected,
        limb_match=_rounded(min(matches.values()) if worst else None, 4),
        lowest_toe_cm=_rounded(lowest, 2),
        foot_slide_cm_s=_rounded(slide, 2),
        source_foot_slide_cm_s=_rounded(source_slide, 2),
        distance_m=0.0 if in_place else round(float(np.linalg.norm(steps, axis=-1).sum()), 3),
        warnings=tuple(warnings),
    )


def _hands_depth(solution: Solution, floor: float) -> float:
    """In cm, over the frames in which the source's hand is well clear of the floor."""
    source, figure, depth = solution.source, solution.figure, 0.0
    for side in set(figure.sides_with("hand")) & set(source.figure.sides_with("hand")):
        is_clear = source.position(f"{side}.hand")[:, 1] > 0.5 * source.figure.leg_length
        bones = [bone for role, bone in figure.bones.items() if role.startswith(side) and role.count(".") == 2]
        for bone in (figure.bones[f"{side}.hand"], *bones):
            depth = max(depth, 100 * (floor - solution.pose.head(bone)[is_clear, 1]).max(initial=0))
    return depth


def _slide(joints: Array, contacts: Array, fps: float) -> float | None:
    held = contacts[1:] & contacts[:-1]
    speeds = np.linalg.norm(np.diff(joints[..., ::2], axis=0), axis=-1)
    return 100 * fps * float(speeds[held].mean()) if held.any() else None


def _rounded(value: float | None, digits: int) -> float | None:
    return None if value is None else round(float(value), digits) + 0.0
