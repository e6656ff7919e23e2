"""Rigs meshes of the open file: when that is asked for, or on the way to animating them."""

from collections.abc import Sequence
from typing import Any

from ..bodies.rigging.joints.layout import BodyJoints, NoHumanoid
from ..bodies.rigging.weights import SkinWeights
from ..errors import KinemimeError, refusal
from ..jobs.rigging.solve import solve
from ..options import RIGGING, Values
from ..progress import Job, finish
from ..scene.rigging import gathering
from ..scene.rigging.rigging import Rigged, Rigging


class RigObjects:
    """Make one on the main thread. Only `run` may be in another."""

    def __init__(self, meshes: Sequence[Any], values: Values, joints: BodyJoints | None = None) -> None:
        """`values` are those of `options.RIGGING`. Given `joints`, it only binds."""
        RIGGING["skeleton"].check(skeleton := values.get("skeleton") or "mixamo")
        self.rigging = Rigging(meshes, skeleton, bool(values.get("again")))
        self._fingers, self._joints = not values.get("no_fingers"), joints

    def run(self) -> Job[SkinWeights]:
        rigging = self.rigging
        try:
            return (yield from solve(rigging.vertices, rigging.triangles, self._fingers, self._joints))
        except NoHumanoid as error:
            cure = "To place its joints yourself, use Mark by Hand."
            raise refusal('"{}" was not rigged. {} {}', rigging.name, error.problem, cure) from error

    def complete(self) -> Rigged:
        return self.rigging.apply(finish(self.run()))


class RigFirst:
    """The selected mesh becomes the character if it is a humanoid. A cup or a floor is left alone."""

    def __init__(self, selected: Sequence[Any], values: Values) -> None:
        self.notes, self.warnings = list[str](), list[str]()
        self.workflow: RigObjects | None = None
        self._skin: SkinWeights | None = None
        try:
            if selected and gathering.may_be_a_body(meshes := gathering.around(selected)):
                self.workflow = RigObjects(meshes, values)
        except KinemimeError as error:
            self.notes.append(error.problem)

    def run(self) -> Job[None]:
        try:
            self._skin = (yield from self.workflow.run()) if self.workflow else None
        except KinemimeError as error:
            self.workflow = None
            self.notes.append(error.problem)

    def apply(self) -> Any:
        """Return the new armature, or None."""
        if not (self.workflow and self._skin):
            return None
        try:
            rigged = self.workflow.rigging.apply(self._skin)
        except KinemimeError as error:  # The motion has been waited for, and can still go elsewhere.
            self.warnings.append(error.problem)
            return None
        self.notes.append(rigged.announcement)
        self.warnings += rigged.warnings
        return rigged.armature
