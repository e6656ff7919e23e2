"""The destination that puts a result on a character of the open Blender file."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bpy
import numpy as np
from bpy.types import Action, Object

from ..edits import pipeline
from ..edits.cues import Cue, named
from ..edits.settings import Edits
from ..errors import KinemimeError, code_of
from ..jobs.generate import Request, request_of
from ..jobs.models import choose, loaded
from ..motion.clip import Clip
from ..options import CLIP_OPTIONS, Values
from ..retarget import floors
from ..retarget.fitting import RigGoals
from ..retarget.floors import FloorMark
from ..retarget.placing import RootMotion
from ..retarget.roles.bone_map import BoneMap
from ..scene.actions import fcurves, sampling, travel, writer
from ..scene.actions.sampling import SampledAction
from ..scene.directions import misses, objects, read
from ..scene.directions.read import FrameMap, SceneConstraints
from ..scene.edits import apply, arguments, edit_action, hands, reducing
from ..scene.export import game_engines
from ..scene.files.output import NamedClip
from ..scene.files.paths import absolute
from ..scene.rigs import armatures, lookup, mapping
from ..scene.rigs.characters import Character, place_and_choose
from ..scene.rigs.spaces import CharacterSpace, Proportions
from ..scene.staging import scenery, steering
from ..scene.takes import add, retakes
from ..scene.takes.play import play
from ..scene.takes.take_settings import TakeSettings
from .base import Destination, Result

if TYPE_CHECKING:
    from ..bodies.human.design import Design
    from ..scene.files.photo_output import Captured


class ToCharacter(Destination):
    """With no armature, a clip goes onto a new mannequin and a photo makes new bodies.

    It reads the rig once before the long work, and once more after it, since the user may have changed it meanwhile.
    """

    def __init__(
        self,
        armature: Object | None,
        root_motion: RootMotion = "hips",
        *,
        bone_map: BoneMap | None = None,
        name: str | None = None,
        reduce: float | None = None,
    ) -> None:
        self.character, self.root_motion = Character.of(armature), root_motion
        self._bone_map, self._name = bone_map, name
        self._reduce = None if reduce is None else game_engines.checked_error(reduce)
        self.added: list[Action] = []  # Its takes so far, also where a later one failed.

    def turn_to(self, armature: Object) -> None:
        """Deliver to a character that was rigged during the long work."""
        self.character = Character.of(armature)

    @contextmanager
    def visit(self) -> Iterator[None]:
        with mapping.read_once():
            if armature := self.character.armature():
                lookup.check(armature, self._bone_map)
            yield

    def plain(self, values: Values) -> Values:
        """Resolves "//" too, which `load` cannot do in another thread."""
        given = arguments.resolved(self.character.armature(), values)
        paths = [name for name in given.keys() & CLIP_OPTIONS if isinstance(given[name], str | Path)]
        return given | {name: absolute(given[name]) for name in paths if str(given[name]).startswith(("//", "~"))}

    def leg_length(self) -> float | None:
        armature = self.character.armature()
        return CharacterSpace.of(armature, self._bone_map).figure.leg_length if armature else None

    @mapping.read_once()
    def deliver_clips(self, clips: Sequence[NamedClip]) -> Result:
        """Add each as a take. A clip's own name is used only if it has no prompt."""
        result = Result(self.added)
        for each in clips:
            assert isinstance(each.clip, Clip)
            name = self._name or " / ".join(each.clip.origin.prompts) or each.name
            self.added.append(self._add(each.clip, name, result.warnings))
            if self._reduce is not None:
                reducing.reduce(self.character.armature(), self._reduce, bone_map=self._bone_map)
        return result

    def _add(self, clip: Clip, name: str | None, warnings: list[str]) -> Action:
        armature, clip, found = self.character.ready_for(bpy.context, clip)
        take = play(armature, clip, self.root_motion, self._bone_map, name)
        warnings += [*found, *take.report.warnings]
        return take.action

    @mapping.read_once()
    def deliver_bodies(self, captured: "Captured") -> Result:
        from ..scene.capture import photos, videos  # They take a while to load, and clips do not need them.

        scene, onto = bpy.context.scene, self.character.armature()
        what = scene, captured.bodies, captured.backdrop, captured.model
        if captured.backdrop.footage:
            camera, warnings = videos.build(*what, level=captured.level, cast=[onto])
            return Result([camera], videos.warnings_of(scene, camera) + warnings)
        camera, warnings = photos.build(*what, level=captured.level, onto=onto)
        return Result([camera], warnings)

    def deliver_human(self, design: "Design") -> Result:
        from ..scene.humans import adding

        scene, active = bpy.context.scene, bpy.context.view_layer.active_layer_collection
        is_open = active.is_visible and not (active.collection.library or active.collection.override_library)
        armature = adding.add(scene, active.collection if is_open else scene.collection, design, self._name)
        place_and_choose(bpy.context, armature)
        return Result([armature])

    @mapping.read_once()
    def edit(self, edits: Edits) -> Result:
        done = edit_action.edit(self.character.armature(), edits)
        return Result([done.action], done.warnings)


class ToTake(ToCharacter):
    """For generated motion, which follows the character's directions. It is a new take, or goes into the action."""

    def __init__(self, armature: Object | None, settings: TakeSettings, reduce: float | None = None) -> None:
        super().__init__(armature, settings.root_motion, reduce=reduce)
        self._settings = replace(settings, fps=armatures.frame_rate())
        self._directions = SceneConstraints(FrameMap(settings.first))
        self._kept: _Kept | None = None
        self._afterwards = Edits()  # A retake's edits are made to the whole action, once the new frames are in it.

    def prepare(self, request: Request) -> Request:
        armature, is_given = self.character.armature(), bool(request.constraints or request.redo or request.after)
        scenery.check(cues := request.edits.cues)
        if self._settings.kind != "new":  # They are for the new frames alone, and count the scene's.
            self._settings = replace(self._settings, cues=cues)
            request = replace(request, edits=replace(request.edits, cues=()))
        elif named(cues):  # A new mannequin stands in the scene too.
            request = replace(request, edits=replace(request.edits, for_rig=True))
        if armature and (request.edits or request.speed is not None):
            hands.check(armature, CharacterSpace.of(armature), request.edits)
            if self._settings.kind == "new":
                request = replace(request, edits=replace(request.edits, for_rig=True))
            else:
                turns = request.edits.turns * (self._settings.kind != "retake")  # A continuation's are its own.
                self._afterwards = replace(request.edits, turns=() if turns else request.edits.turns)
                request = replace(request, edits=Edits(turns=turns))
                pipeline.check(self._afterwards, sampling.extent(armature))
        if self._settings.kind == "retake":
            if request.constraints:
                raise KinemimeError("A file of constraints is for a new take. For a retake, import it as directions.")
            if request.seeds is None:  # The range gives the length, which only the parts of a sequence share out.
                request = replace(request, prompts=request.prompts[:1], seconds=None, frames=None)
        request = self._with_action(request)
        if self._kept:
            turns = tuple(turn.later(-self._kept.sampled.start) for turn in request.edits.turns)
            request = replace(request, edits=replace(request.edits, turns=turns))
        self._request = request if is_given else self._with_directions(request)
        return self._request

    def _with_action(self, request: Request) -> Request:
        """Add the frames that a retake or a continuation starts from."""
        settings, armature = self._settings, self.character.armature()
        if settings.kind == "new":
            return request
        if armature is None:
            raise KinemimeError("There is no action to change. Select an animated character.")
        is_retake, (start, end) = settings.kind == "retake", sampling.extent(armature)
        if request.loop:
            raise KinemimeError("A loop is a whole new take. Switch Loop off to retake or continue an action.")
        if is_retake and not (start <= settings.first <= settings.last <= end and start < end):
            raise KinemimeError(
                f"Frames {settings.first} to {settings.last} cannot be retaken: the action has frames {start} to {end}."
                " Choose a first and a last frame among those, or use Continue."
            )
        action, space = armature.animation_data.action, CharacterSpace.of(armature)
        sampled = SampledAction.of(armature, space, settings.first, settings.last if is_retake else None)
        self._kept = _Kept(action.session_uid, space, sampled)
        self._directions = SceneConstraints(FrameMap(sampled.start))
        earlier = TakeSettings.of(action)
        root_motion = earlier.root_motion if earlier else sampled.root_motion(space)
        self.root_motion = "in_place" if travel.stored(action) else root_motion
        self._settings = replace(settings, source=fcurves.fingerprint(action), root_motion=self.root_motion)
        if is_retake:
            frames = settings.first - sampled.start, settings.last - sampled.start
            return replace(request, redo=sampled.clip, range=frames)
        return replace(request, after=sampled.clip)

    def _with_directions(self, request: Request) -> Request:
        """A retake or a continuation follows those that fall on its own frames."""
        armature, settings, scene = self.character.armature(), self._settings, bpy.context.scene
        items = objects.in_use(scene, armature)
        if armature is None or not (items or (self._kept and not request.parts)):
            return request
        model = loaded.motion_model(choose.motion_file(request.model))
        skeleton, fps = model.skeleton, model.fps
        lengths = request.frames or [round(seconds * fps) for seconds in request.seconds or () if 0 < seconds < 1e4]
        frames = sum(lengths) * (len(request.prompts) if len(lengths) == 1 else 1)
        is_new, is_retake = settings.kind == "new", settings.kind == "retake"
        if frames < 2 and not is_retake:
            return request  # The job refuses that length.
        count = add.loop_frames(frames, fps) if request.loop else max(round(frames * settings.fps / fps), 1)
        made = range(settings.first, settings.last + 1 if is_retake else settings.first + count)
        read.check(items, made[0] if is_new else -math.inf, math.inf if is_retake else made[-1])
        space, frame_map = CharacterSpace.of(armature), self._directions.frame_map
        sizes = Proportions(space, skeleton)
        if is_new:
            rate = (frames - 1) / (count - 1) if request.loop else fps / settings.fps
            frame_map = FrameMap(settings.first, rate, frames - 1)
        scale, ends = 1.0 if is_new else 1 / sizes.ratio, self._floor_ends(space, made)
        ground = next((cue.target for cue in (*request.edits.cues, *settings.cues) if cue.kind == "ground"), "")
        self._directions = read.read(scene, items, space, sizes, frame_map, made, scale, ends, ground)
        goals, cues = self._directions.goals, (*settings.cues, *self._directions.cues)
        # Fitting is part of clean-up. The robot is its own model's skeleton, and must stay on its hinges.
        if request.edits.mirror or request.parts:
            goals = RigGoals()
        elif not request.cleanup or space.skeleton.name == "g1":
            if goals or space.skeleton.name == "g1":  # Nothing would hold the arms at the key poses and targets.
                cues = (*cues, Cue("no_collisions"))
            goals = RigGoals(floor=goals.floor, waypoints=goals.waypoints)
        scenery.check(self._directions.cues)
        self._settings = replace(settings, goals=goals, cues=cues)
        return replace(request, constraints=self._directions.constraints, above_floor=not is_new) if items else request

    def _floor_ends(self, space: CharacterSpace, made: range) -> list[FloorMark]:
        """The floor under the character where the new frames begin, and for a retake where they end."""
        rest = floors.at_rest(space.figure)
        if self._kept is None:
            return [(made[0], [space.footing[0], rest, space.footing[2]])]
        clip, start = self._kept.sampled.clip, self._kept.sampled.start
        places, levels = (
            clip.root_positions + space.footing,
            rest + floors.under_rig(space.figure, clip, space.footing[1]),
        )
        rows = [row for row in (made[0] - 1 - start, made[-1] + 1 - start) if 0 <= row < clip.frames] or [0]
        return [(start + row, [places[row, 0], levels[row], places[row, 2]]) for row in rows]

    def cues(self, request: Request) -> Sequence[Cue]:
        def counted(cue: Cue) -> Cue:
            first, last = self._directions.frame_map.counted(np.array(cue.span or (0, 0))).tolist()
            return replace(cue, span=cue.span and (first, last))

        return [*request.edits.cues, *map(counted, self._settings.cues)]

    def survey(self, name: str, start: list[float], ground: str, kind: str) -> dict[str, Any]:
        if not (armature := self.character.armature()):
            raise KinemimeError(f'There is no character to go to "{name}". Select one, or add a human.')
        return steering.survey(CharacterSpace.of(armature), name, start, ground, kind)

    def worded(self, message: str) -> str:
        if code_of(message) == "fingers" and self._settings.goals.poses:
            return "The model does not move fingers, so they go from one key pose's shape to the next."
        return self._directions.wording().text(message)

    def _add(self, clip: Clip, name: str | None, warnings: list[str]) -> Action:
        action = self._key(clip, name, warnings)
        if self._afterwards:
            warnings += apply.apply(self.character.armature(), self._afterwards)
        return action

    def _key(self, clip: Clip, name: str | None, warnings: list[str]) -> Action:
        armature, kept, request = self.character.armature(), self._kept, self._request
        model, encoder = (str(each) if each else None for each in (request.model, request.encoder))
        settings = replace(self._settings, model=model, encoder=encoder, precision=request.compute.precision)
        if kept is None:
            settings = settings if armature else replace(settings, goals=RigGoals())
            armature, clip, found = self.character.ready_for(bpy.context, clip)
            warnings += found
            goals = settings.goals if request.loop or settings.fps == armatures.frame_rate() else None
            take = play(armature, clip, self.root_motion, goals=goals, cues=settings.cues, first=settings.first)
        elif not (armature and (source := kept.action_on(armature))):
            warnings.append("The action or the rig was changed meanwhile, so the new frames are a take of their own.")
            return super()._add(clip, name, warnings)
        elif request.parts:
            settings.store(action := edit_action.retaken(armature, kept.space, source, kept.sampled, clip))
            return action
        else:
            last = settings.last if settings.kind == "retake" else kept.sampled.start + clip.frames - 1
            made = range(settings.first, last + 1)
            take = retakes.splice(
                armature, kept.space, source, kept.sampled, clip, made, settings.goals, self.root_motion, settings.cues
            )
        warnings += take.report.warnings
        if self.root_motion == "in_place" and request.constraints:
            warnings.append("Travel is set to In Place, so the character does not go to where the directions are.")
        else:
            warnings += misses.targets(armature, settings.goals)
        if (request.constraints or kept) and self.root_motion != "in_place":
            warnings += misses.sliding(take.report)
        settings.store(take.action)
        return take.action


class ToTakeAgain(ToTake):
    """Swaps the request for that of the take that is playing. Only its seed and where to compute are used."""

    def __init__(self, armature: Object, same_seed: bool) -> None:
        take = armature.animation_data.action
        is_exact = writer.origin(take).settings.get("precision") == "exact"
        settings = TakeSettings.of(take) or TakeSettings(precision="exact" if is_exact else "auto")
        if settings.kind == "new" and settings.fps != armatures.frame_rate():
            # They are on frames that now mean other times.
            settings = replace(settings, goals=RigGoals(), cues=tuple(cue for cue in settings.cues if not cue.span))
        super().__init__(armature, settings)
        self._is_same, self._is_source_lost = same_seed, False

    def prepare(self, request: Request) -> Request:
        armature, settings = self.character.armature(), self._settings
        assert armature
        animation, take = armature.animation_data, armature.animation_data.action
        if self._is_same and settings.kind != "new":  # It is the same only from the action that it changed.
            sampling.extent(armature)  # It refuses Tweak Mode, in which no other action can be assigned.
            sources = (each for each in bpy.data.actions if fcurves.fingerprint(each) == settings.source)
            animation.action = next(sources, take)
            self._is_source_lost = animation.action == take
        try:
            request = self._with_action(request)
        finally:
            if animation.action != take:
                animation.action = take
                writer.bind_slot(animation)
        earlier = request_of(writer.origin(take), request.redo or request.after)
        self._request = replace(
            earlier,
            model=settings.model or earlier.model,
            encoder=settings.encoder or earlier.encoder,
            seed=earlier.seed if self._is_same else request.seed,
            range=request.range,
            edits=replace(earlier.edits, for_rig=True),
            compute=replace(request.compute, precision=settings.precision) if self._is_same else request.compute,
        )
        return self._request

    def cues(self, request: Request) -> Sequence[Cue]:
        """The take's recorded constraints lead to its seats already."""
        return ()

    def _add(self, clip: Clip, name: str | None, warnings: list[str]) -> Action:
        if self._is_source_lost:
            warnings.append("The action that this take was made from was edited or deleted, so the motion may differ.")
        return super()._add(clip, name, warnings)


@dataclass(frozen=True)
class _Kept:
    """The action that a retake or a continuation goes into, as it was when the job began."""

    session_uid: int
    space: CharacterSpace
    sampled: SampledAction

    def action_on(self, armature: Object) -> Action | None:
        """None if the action is gone, or if the rig has other bones now."""
        if armature.mode == "EDIT" or tuple(armature.data.bones.keys()) != self.space.figure.rig.names:
            return None
        return next((each for each in bpy.data.actions if each.session_uid == self.session_uid), None)
