"""All that Blender adds to a request: the directions, the action to change, and how the result goes onto the rig."""

import json
import math
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Literal

import bpy
import numpy as np
from bpy.types import Action, Context, Object

from ..errors import KinemimeError, Wording, code_of
from ..jobs.generate import Request, request_of
from ..jobs.models import choose, loaded
from ..motion.clip import Clip
from ..motion.constraints import listed
from ..motion.skeleton import Skeleton
from ..retarget.fitting import RigGoals
from ..retarget.placing import RootMotion
from ..retarget.report import RetargetReport
from ..scene.actions import fcurves, sampling, travel, writer
from ..scene.actions.sampling import SampledAction
from ..scene.directions import objects, read
from ..scene.directions.read import FrameMap, SceneConstraints
from ..scene.edits import edit_action
from ..scene.rigs import armatures
from ..scene.rigs.characters import Character, show_until
from ..scene.rigs.spaces import CharacterSpace, Proportions
from ..scene.takes import add, retakes
from ..scene.takes.play import play

_KEY, _VERSION = edit_action.SLATE_KEY, 1
_NEAR_ENOUGH = 0.05  # m, from a target.
_GLIDING = 10.0  # cm/s of planted feet.
_NOT_THE_SAME = "The action that this take was made from has been edited or deleted, so the motion may differ."
_FINGERS = "The model does not move fingers, so they go from one key pose's shape to the next."


@dataclass(frozen=True)
class TakeSettings:
    """What a take remembers besides its origin, so that it can be run again. Frames are the scene's."""

    kind: Literal["new", "retake", "continuation"] = "new"
    first: int = 1
    last: int = 0  # Of a retake.
    root_motion: RootMotion = "hips"
    goals: RigGoals = field(default_factory=RigGoals)
    fps: float = 0.0
    source: int = 0  # The fingerprint of the action that was changed.
    model: str | None = None  # As they were asked for: an origin has only the names of files.
    encoder: str | None = None
    precision: str = "auto"


def slate_of(action: Action | None) -> TakeSettings | None:
    try:
        stored = json.loads(action[_KEY] if action else "")
        slate = TakeSettings(**{each.name: stored[each.name] for each in fields(TakeSettings)})
        return replace(slate, goals=RigGoals(**stored["goals"])) if stored["version"] == _VERSION else None
    except (KeyError, TypeError, ValueError):
        return None


def model_of(request: Request) -> tuple[Skeleton, float]:
    """The skeleton and the frame rate of the model that will run."""
    network = loaded.motion_model(choose.path_of(choose.motion_model(request.model)))
    return network.skeleton, network.fps


class ToCharacter:
    """Made before the job, and used again after it. It keeps nothing of Blender's, which undo would invalidate."""

    def __init__(self, context: Context, request: Request, slate: TakeSettings) -> None:
        self.character, self.request = Character.selected(context), request
        self.slate = replace(
            slate,
            fps=armatures.frame_rate(),
            model=str(request.model) if request.model else None,
            encoder=str(request.encoder) if request.encoder else None,
            precision=request.compute.precision,
        )
        self._brief = SceneConstraints(FrameMap(slate.first))
        self._recording: SampledAction | None = None
        self._space: CharacterSpace | None = None
        self._warnings: list[str] = []
        self._source = 0  # The session number of the action to change.
        if slate.kind != "new":
            self._record(self.character.armature())

    @classmethod
    def again(cls, context: Context, armature: Object, plain: Request, same: bool) -> "ToCharacter":
        """`plain` gives the seed and where to compute. A retake is the `same` only from the action that it changed."""
        take = armature.animation_data.action
        origin = writer.origin(take)
        slate = slate_of(take) or TakeSettings(
            precision="exact" if origin.settings.get("precision") == "exact" else "auto"
        )
        if slate.kind == "new" and slate.fps != armatures.frame_rate():
            slate = replace(slate, goals=RigGoals())  # They are on frames that now mean other times.
        compute = replace(plain.compute, precision=slate.precision) if same else plain.compute
        animation, warnings = armature.animation_data, []
        if same and slate.kind != "new":
            sampling.extent(armature)  # It refuses Tweak Mode, in which no other action can be assigned.
            sources = (each for each in bpy.data.actions if fcurves.fingerprint(each) == slate.source)
            animation.action = next(sources, take)
            warnings = [_NOT_THE_SAME] if animation.action == take else []
        try:
            shot = cls(context, replace(plain, model=slate.model, encoder=slate.encoder, compute=compute), slate)
        finally:
            if animation.action != take:
                animation.action = take
                writer.bind_slot(animation)
        shot._warnings = warnings
        request = request_of(origin, shot._recording.clip if shot._recording else None)
        shot.request = replace(
            request,
            model=slate.model or request.model,
            encoder=slate.encoder or request.encoder,
            seed=request.seed if same else plain.seed,
            range=shot.request.range,
            edits=replace(request.edits, for_rig=True),
            compute=compute,
        )
        return shot

    def _record(self, armature: Object | None) -> None:
        if armature is None:
            raise KinemimeError("There is no action to change. Select an animated character.")
        slate, (start, end) = self.slate, sampling.extent(armature)
        if self.request.loop:
            raise KinemimeError("A loop is a whole new take. Switch Loop off to retake or continue an action.")
        if slate.kind == "retake" and not (start <= slate.first <= slate.last <= end and start < end):
            raise KinemimeError(
                f"Frames {slate.first} to {slate.last} cannot be retaken: the action has frames {start} to {end}. "
                "Choose a first and a last frame among those, or use Continue."
            )
        action, self._space = armature.animation_data.action, CharacterSpace.of(armature)
        found = SampledAction.of(armature, self._space, slate.first, slate.last if slate.kind == "retake" else None)
        self._recording, self._source, self._brief = found, action.session_uid, SceneConstraints(FrameMap(found.start))
        earlier = slate_of(action)
        root_motion = earlier.root_motion if earlier else found.root_motion(self._space)
        root_motion = "in_place" if travel.stored(action) else root_motion
        self.slate = replace(slate, source=fcurves.fingerprint(action), root_motion=root_motion)
        if slate.kind == "retake":
            frames = slate.first - found.start, slate.last - found.start
            self.request = replace(self.request, redo=found.clip, range=frames)
        else:
            self.request = replace(self.request, after=found.clip)

    def direct(self, context: Context) -> None:
        """Add the character's directions. A retake or a continuation heeds those that fall on its own frames."""
        armature, slate, request = self.character.armature(), self.slate, self.request
        if armature is None or not (items := objects.in_use(context.scene, armature)):
            return
        skeleton, fps = model_of(request)
        lengths = request.frames or [round(seconds * fps) for seconds in request.seconds or () if 0 < seconds < 1e4]
        frames = sum(lengths) * (len(request.prompts) if len(lengths) == 1 else 1)
        if frames < 2 and slate.kind != "retake":
            return  # The job refuses that length.
        space, clock = self._space or CharacterSpace.of(armature), self._brief.clock
        count = add.loop_frames(frames, fps) if request.loop else max(round(frames * slate.fps / fps), 1)
        made = range(slate.first, slate.last + 1 if slate.kind == "retake" else slate.first + count)
        read.check(
            items, made[0] if slate.kind == "new" else -math.inf, math.inf if slate.kind == "retake" else made[-1]
        )
        sizes = Proportions(space, skeleton)
        if slate.kind == "new":
            clock = FrameMap(slate.first, (frames - 1) / (count - 1) if request.loop else fps / slate.fps, frames - 1)
        scale = 1.0 if slate.kind == "new" else 1 / sizes.ratio
        self._brief = read.read(context.scene, items, space, sizes, clock, made, scale)
        self.request = replace(request, constraints=self._brief.constraints)
        # Fitting is part of clean-up. The robot is its own model's skeleton, and must stay on its hinges.
        if request.cleanup and not (request.edits.mirror or request.parts) and space.skeleton.name != "g1":
            self.slate = replace(slate, goals=self._brief.goals)

    def reworded(self, message: str) -> str:
        if code_of(message) == "fingers" and self.slate.goals.poses:
            return _FINGERS
        return self._brief.wording(Wording()).text(message)

    def land(self, context: Context, clip: Clip) -> list[str]:
        """Put a result on the character as a take, and return warnings."""
        return self._warnings + self._land(context, clip)

    def _land(self, context: Context, clip: Clip) -> list[str]:
        armature, slate = self.character.armature(), self.slate
        source = next((each for each in bpy.data.actions if self._source and each.session_uid == self._source), None)
        if self._recording and self._space and armature and source and _has_bones(armature, self._space):
            last = slate.last if slate.kind == "retake" else self._recording.start + clip.frames - 1
            made = range(slate.first, last + 1)
            if self.request.parts:
                action = edit_action.retaken(armature, self._space, source, self._recording, clip)
                action[_KEY] = _stored(slate)
                return []
            take = retakes.splice(
                armature, self._space, source, self._recording, clip, made, slate.goals, slate.root_motion
            )
            warnings = list(take.report.warnings)
        elif self._recording:
            warnings = ["The action or the rig was changed meanwhile, so the new frames are a take of their own."]
            return warnings + self.character.add_take(context, clip, slate.root_motion)
        else:
            if armature is None:
                slate = replace(slate, goals=RigGoals())
            armature, clip, warnings = self.character.ready_for(context, clip)
            goals = slate.goals if self.request.loop or slate.fps == armatures.frame_rate() else None
            take = play(armature, clip, slate.root_motion, goals=goals, first=slate.first)
            warnings += take.report.warnings
        if slate.root_motion == "in_place" and self.request.constraints:
            warnings.append("Travel is set to In Place, so she does not go to where the directions are.")
        else:
            warnings += _missed(armature, slate.goals)
        if (self.request.constraints or self._recording) and slate.root_motion != "in_place":
            warnings += _sliding(take.report)
        take.action[_KEY] = _stored(slate)
        show_until(context, take.action.frame_range[1])
        return warnings


def _stored(slate: TakeSettings) -> str:
    return json.dumps({"version": _VERSION} | asdict(slate), ensure_ascii=False)


def _missed(armature: Object, goals: RigGoals) -> list[str]:
    """Look at the rig itself, since its limbs may be too short or its constraints in the way."""
    if not goals.targets:
        return []
    space = CharacterSpace.of(armature)
    figure, warnings = space.figure, []
    frames = sorted({frame for frame, _, _ in goals.targets})
    frames = frames[:: math.ceil(len(frames) / 24)]
    heads = armatures.sample(armature, figure.rig, frames, with_object=True)[1] @ figure.to_world
    for role in filter(figure.has, objects.LIMBS):
        gaps = {
            frame: np.linalg.norm(heads[frames.index(frame), figure.bones[role]] - place)
            for frame, part, place in goals.targets
            if part == role and frame in frames
        }
        if far := [frame for frame, gap in gaps.items() if gap > _NEAR_ENOUGH]:
            warnings.append(
                f"The {objects.LABELS[role].lower()} stays {100 * max(gaps.values()):.0f} cm from its target at "
                f"{listed(np.array(far))}. Move the target within her reach, or give her time to get there."
            )
    return warnings


def _sliding(report: RetargetReport) -> list[str]:
    if (report.foot_slide_cm_s or 0) < _GLIDING:
        return []
    return [
        f"Her feet slide {report.foot_slide_cm_s:.0f} cm/s to get there. Say how she moves in the prompt, give her "
        "more time, or try another seed."
    ]


def _has_bones(armature: Object, space: CharacterSpace) -> bool:
    return armature.mode != "EDIT" and tuple(armature.data.bones.keys()) == space.figure.rig.names
