"""What a step of staging works on. Places are in metres on the figure's stage, and rows count the pose's frames."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...errors import Problem
from ...motion.constraints import listed
from ...motion.rotations import Array
from ...retarget.figure import HumanoidRig
from ...retarget.fitting import RigGoals
from ...retarget.pose import Pose
from ..blending import Span
from ..cues import Cue
from ..editable import Scenery, Warn


@dataclass(eq=False)
class StagedShot:
    pose: Pose
    figure: HumanoidRig
    fps: float
    start: int  # The scene's frame for the pose's first.
    contacts: Array | None  # [frames, 4]: when each heel and toe is planted, if the clip says. An action does not.
    cues: Sequence[Cue]  # Their spans count the scene's frames.
    scenery: Scenery
    warn: Warn
    is_new: bool  # The motion was just generated or retargeted, and is not the user's own action.
    kept: Array = field(default_factory=lambda: np.zeros(0, int))  # The rows at a retake's seams, which get no keys.
    goals: RigGoals = field(default_factory=RigGoals)  # Of the take's directions, by row.
    # By side [frames]: 1 where a hand is on a prop or on another hand, and must keep its place and its turn.
    held: dict[str, Array] = field(default_factory=dict)
    # By side [frames]: 1 where that hand alone has a prop in the air, so that it need keep only its turn.
    aloft: dict[str, Array] = field(default_factory=dict)
    glances: list[tuple[Span, Array]] = field(default_factory=list)  # Rows, and the place that the hands go to then.
    carried: dict[str, Array] = field(default_factory=dict)  # By name: the middle [frames, 3] of a prop that is moved.
    is_exact: bool = False  # The rig is the clip's own skeleton, and plays it unchanged.

    @property
    def keyed(self) -> Array:
        """The rows that have a key pose, a target or a seam."""
        return np.array([*self.kept, *(each[0] for each in (*self.goals.poses, *self.goals.targets))], int)

    @cached_property
    def placed(self) -> Array:
        """[frames]: where the body must stay in its place, for a direction or a seam. A step may flag more."""
        goals = self.goals
        return np.isin(
            np.arange(self.pose.frames),
            [*self.keyed, *goals.waypoints],
        )

    def asked(self, *kinds: str) -> list[Cue]:
        """The cues of these kinds that touch the pose's frames, the earliest first."""
        cues = [cue for cue in self.cues if cue.kind in kinds]
        cues = [cue for cue in cues if self.rows(cue)[1] >= 0 and self.rows(cue)[0] < self.pose.frames]
        return sorted(cues, key=self.rows)

    def rows(self, cue: Cue) -> Span:
        """Its first and its last row. In a retake they may lie beyond the pose."""
        return (cue.span[0] - self.start, cue.span[1] - self.start) if cue.span else (0, self.pose.frames - 1)

    def lasting(self, cue: Cue) -> Span:
        """The same, but a cue of a single frame lasts to the end."""
        first, last = self.rows(cue)
        return first, last if last > first else self.pose.frames - 1

    @property
    def frames(self) -> Array:
        """The scene's, for each row."""
        return self.start + np.arange(self.pose.frames)

    def listed(self, rows: Array) -> Problem:
        """Rows, or a flag for each row, as words for a warning: "frames 3, 10 to 20"."""
        return listed(self.frames[rows])
