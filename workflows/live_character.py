"""Live, with a character of the open file that follows."""

from typing import Any

from ..jobs.capture.live.frames import NAME, Newest
from ..jobs.capture.live.preview import LivePose
from ..options import Values
from ..retarget.streaming import PoseChannels
from ..scene.capture.puppet import Puppet
from ..scene.rigs import armatures, borrowed
from .live import Live
from .to_character import ToCharacter


class LiveCharacter:
    """The preview's thread retargets each pose, so the main thread has only to set the bones."""

    def __init__(self, armature: Any, values: Values) -> None:
        self._to = ToCharacter(armature, name=NAME)
        self.workflow = Live(values, self._to, self._retarget)
        self.workflow.frame_number = lambda seconds: 1 + round(seconds * armatures.frame_rate())
        self._puppet, self.newest = Puppet(armature), Newest[tuple[PoseChannels, float]]()
        self._pose: PoseChannels | None = None
        self.shown_taken = 0.0  # When the frame of the pose that shows was taken.

    def _retarget(self, pose: LivePose) -> None:
        self.newest.put((self._puppet.stream.channels(pose.clip), pose.taken))

    def update(self) -> None:
        """Call often, on the main thread."""
        session, armature = self.workflow.session, self._to.character.armature()
        if not armature or armature.mode == "EDIT":
            session.end("Edit Mode ended Live." if armature else "The character was deleted.")
        if session.over.is_set():
            if self._pose:
                borrowed.give_all_back()
            self._pose = None
        elif newest := self.newest.take():
            self._pose, self.shown_taken = newest
            self._puppet.show(armature, self._pose)

    def show(self) -> None:
        """Show the last pose again."""
        if self._pose and not self.workflow.session.over.is_set() and (armature := self._to.character.armature()):
            self._puppet.show(armature, self._pose)
