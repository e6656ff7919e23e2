"""The buttons that make takes. Scripts call them as `bpy.ops.kinemime.generate(prompt="a person waves", seconds=4)`."""

from __future__ import annotations

import math
import random
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from bpy.props import (
    BoolProperty,
    IntProperty,
    StringProperty,
)
from bpy.types import Context, Object, Operator

from ..errors import KinemimeError
from ..models.catalogue import STARTER
from ..options import COMPUTE, EDITS, GENERATE, ONE_JOB, OUTPUT, QUICK
from ..progress import Job
from ..scene.files.paths import absolute, name_or_path
from ..scene.properties import settings as properties
from ..scene.properties import status
from ..scene.properties.from_options import panel_values, with_options
from ..scene.takes import take_list
from . import editing
from .base import ONCE, JobOperator, Result, given

if TYPE_CHECKING:
    from ..edits.settings import Edits
    from ..jobs.generate import Request
    from ..jobs.generate.variations import Variations
    from ..workflows.to_character import TakeSettings, ToCharacter


def new_seed() -> int:
    return random.randrange(1_000_000)


def panel_request(context: Context, arguments: dict[str, Any]) -> Request:
    """The panel's settings and the preferences, except where the arguments say otherwise."""
    from ..jobs.generate import Request
    from ..scene.files.sources import load_clip

    options, preferred = context.scene.kinemime, properties.preferences(context)
    status.look_at_store()
    values = panel_values(context.scene, GENERATE) | {name: getattr(preferred, name) for name in COMPUTE}
    values["quick"] &= arguments.keys().isdisjoint(QUICK)
    values |= {"prompt": options.prompt, "seconds": None if "frames" in arguments else options.seconds}
    values |= {"model": properties.chosen_model(context.scene).name, "no_cleanup": not options.cleanup}
    values |= {"seed": 0 if "seeds" in arguments else new_seed() if options.new_seed else options.seed}
    values |= {"guidance": (options.text_guidance, options.constraint_guidance)}
    values |= {"loop": context.scene.kinemime_directing.loop and not arguments.get("after")}
    later = {*EDITS, "speed", "direction", "in_place", "redo", "range", "parts"}
    values |= {name: value for name, value in arguments.items() if name not in later}
    if "encoder" not in arguments and values["model"] != STARTER.name and preferred.encoder != "auto":
        values["encoder"] = preferred.encoder
    values |= {name: name_or_path(values.get(name, "")) or None for name in ("model", "encoder")}
    files = ("constraints", "embedding", "noise", "after")
    values |= {name: absolute(values[name]) if values.get(name) else None for name in files}
    seconds = values["seconds"] = values["seconds"] and round(values["seconds"], 5)
    values["threads"] = values["threads"] or None
    request = Request.from_options(values, load_clip)
    if properties.uses_sequence(context.scene) and arguments.keys().isdisjoint({"prompt", "seconds", "frames"}):
        beats, draws = context.scene.kinemime_directing.beats, options.new_seed and "seed" not in arguments
        return replace(
            request,
            prompts=[beat.prompt for beat in beats],
            seconds=[round(beat.seconds, 5) for beat in beats],
            seed=arguments.get("seed", 0),
            seeds=request.seeds or [new_seed() if draws and not beat.keep_seed else beat.seed for beat in beats],
        )
    longest = properties.LONGEST_PROMPT_SECONDS
    if (arguments.get("as_sequence") or not request.prompts[0].strip()) and seconds and longest < seconds < 1e4:
        parts = math.ceil(seconds / longest)
        lengths = [(round(30 * seconds) + part) // parts / 30 for part in range(parts)]
        return replace(request, prompts=list(request.prompts) * parts, seconds=lengths)
    return request


class MakesTakes(JobOperator):
    """A mixin that runs a shot and puts its results on the character."""

    bl_options = {"UNDO"}

    @classmethod
    def poll(cls: type[Operator], context: Context) -> bool:
        cls.poll_message_set("Kinemime is generating. Wait, or press Esc")
        return "motion" not in status.running

    def run(self, shot: ToCharacter, count: int) -> Job[Variations]:
        from ..jobs.generate.variations import variations

        self._shot = shot
        return variations(shot.request, count)

    def landed(self) -> list[str]:
        """Do more to the take that has just been added, and return warnings."""
        return []

    def finish(self, context: Context, made: Variations) -> None:
        warnings = list(map(self._shot.reworded, made.warnings))
        for clip in made.clips:
            warnings += self._shot.land(context, clip)
            warnings += self.landed()
        context.scene.kinemime.format_version = 1  # A default is not saved until it is set.
        context.scene.kinemime_directing.format_version = 1
        count = "a take" if len(made.clips) == 1 else f"{len(made.clips)} takes"
        self.tell("INFO", f"Added {count}, made by {made.clips[-1].origin.model}.")
        self.tell_all(map(self._shot.reworded, made.notes), warnings)


@with_options(GENERATE | ONE_JOB, "prompt", "seconds", "frames", "model", "encoder", "seed", "guidance", "no_cleanup")
@with_options(COMPUTE | {name: option for name, option in GENERATE.items() if option.panel})
class _FromPanel(MakesTakes):
    """An argument that is left unset comes from the panel or the preferences."""

    properties: Any
    variations: IntProperty(options=ONCE, min=1, description="How many takes to make, each from the next seed")

    def plan(self, context: Context, request: Request, arguments: dict[str, Any]) -> tuple[Request, TakeSettings]:
        raise NotImplementedError

    def start(self, context: Context) -> Job[Variations]:
        from ..workflows.to_character import ToCharacter

        arguments = given(self)
        request, slate = self.plan(context, panel_request(context, arguments), arguments)
        shot, self._is_seeded = ToCharacter(context, request, slate), "seed" in arguments
        if not (request.constraints or request.redo or request.after):
            shot.direct(context)
        return self.run(shot, arguments.get("variations", context.scene.kinemime.variations))

    def finish(self, context: Context, made: Variations) -> None:
        super().finish(context, made)
        request, beats = self._shot.request, context.scene.kinemime_directing.beats
        if request.seeds is None and not self._is_seeded:
            context.scene.kinemime.seed = request.seed
        elif request.seeds and [beat.prompt for beat in beats] == request.prompts:  # She may have edited meanwhile.
            for beat, seed in zip(beats, request.seeds, strict=True):
                beat.seed = seed


def _parts(context: Context, arguments: dict[str, Any]) -> tuple[str, ...]:
    from ..edits.settings import parts_from

    return parts_from(arguments.get("parts", context.scene.kinemime_editing.chosen_parts()))


def _edits(armature: Object | None, arguments: dict[str, Any]) -> Edits:
    from ..scene.edits.arguments import edits_for

    return edits_for(armature, {name: value for name, value in arguments.items() if name in EDITS})


def _with_edits(context: Context, request: Request, arguments: dict[str, Any]) -> Request:
    """Add the gait, the stance and the hands of a new take."""
    from ..edits.settings import degrees_from
    from ..scene.edits import hands
    from ..scene.rigs.spaces import CharacterSpace

    options, armature, values = context.scene.kinemime_editing, take_list.character(context), dict(arguments)
    if options.use_gait and request.loop:
        values = dict(zip(("speed", "direction"), options.gait(), strict=True)) | values
    if options.use_stance and values.keys().isdisjoint({"stance", "speed", "direction", "redo"}):
        values = editing.stance_of(options) | values
    if options.new_hands != "relaxed":
        values.setdefault("hands", options.new_hands)
    edits = _edits(armature, values)
    if armature and (edits or "speed" in values):
        hands.check(armature, space := CharacterSpace.of(armature), edits)
        request, edits = replace(request, leg_length=space.figure.leg_length), replace(edits, for_rig=True)
    direction = degrees_from(values["direction"]) if "direction" in values else None
    return replace(request, edits=edits, speed=values.get("speed"), direction=direction)


def _checked_on_action(armature: Object | None, arguments: dict[str, Any]) -> Edits:
    """The edits of a retake, which are made to her whole action once the new frames are in it."""
    from ..scene.actions import sampling
    from ..scene.edits import hands
    from ..scene.rigs.spaces import CharacterSpace

    if (edits := _edits(armature, arguments)) and armature:
        edits.check(*sampling.extent(armature))
        hands.check(armature, CharacterSpace.of(armature), edits)
    return edits


def _retaking(request: Request, first: int, last: int, parts: tuple[str, ...]) -> tuple[Request, TakeSettings]:
    from ..workflows.to_character import TakeSettings

    if request.constraints:
        raise KinemimeError("A file of constraints is for a whole new take. For a retake, import it as directions.")
    if request.seeds is None:  # The range gives the length, which only the parts of a sequence share out.
        request = replace(request, prompts=request.prompts[:1], seconds=None, frames=None)
    return replace(request, parts=parts), TakeSettings("retake", first, last)


@with_options(GENERATE)
@with_options(OUTPUT, "reduce")
class KINEMIME_OT_generate(_FromPanel, Operator):
    """Make a new take from the prompt and the directions, on the selected character or else on a new mannequin"""

    bl_idname = "kinemime.generate"
    bl_label = "Generate"

    seeds: StringProperty(options=ONCE, description="One for each prompt, separated by spaces")
    as_sequence: BoolProperty(options=ONCE, description="Repeat the prompt to fill a length beyond 10 seconds")

    def landed(self) -> list[str]:
        from ..scene.edits import apply, reducing

        armature = self._shot.character.armature()
        warnings = apply.apply(armature, self._afterwards) if self._afterwards else []
        if self.properties.is_property_set("reduce"):
            reducing.reduce(armature, self.reduce)
        return warnings

    def plan(self, context: Context, request: Request, arguments: dict[str, Any]) -> tuple[Request, TakeSettings]:
        from ..scene.actions import sampling
        from ..scene.export import game_engines
        from ..scene.files.sources import load_clip
        from ..workflows.to_character import TakeSettings

        if "reduce" in arguments:
            game_engines.checked_error(self.reduce)
        self._afterwards = None
        frames = (self.range[0], self.range[1]) if "range" in arguments else None
        parts = _parts(context, arguments)
        if parts and not (frames or self.redo):
            frames = sampling.extent(editing.chosen(take_list.character(context), "a character to move parts of"))
        if frames or self.redo:
            request = replace(request, loop=self.loop)
        if self.redo:
            request = replace(request, redo=load_clip(absolute(self.redo)), range=frames, parts=parts)
        elif frames:
            self._afterwards = _checked_on_action(take_list.character(context), arguments)
            return _retaking(replace(request, speed=arguments.get("speed")), *frames, parts)
        request = _with_edits(context, request, arguments)
        root_motion = context.scene.kinemime.root_motion
        if "in_place" in arguments:
            root_motion = "in_place" if self.in_place else root_motion.replace("in_place", "hips")
        return request, TakeSettings(first=context.scene.kinemime_directing.start_frame, root_motion=root_motion)


class _ChangesAction(_FromPanel):
    @classmethod
    def poll(cls: type[Operator], context: Context) -> bool:
        armature = take_list.character(context)
        if not (armature and armature.animation_data and armature.animation_data.action):
            cls.poll_message_set("Select a character that plays an action")
            return False
        return super().poll(context)


@with_options(GENERATE, "parts")
class KINEMIME_OT_retake(_ChangesAction, Operator):
    """Make these frames anew from the prompt, in a copy of the action. All other frames stay as they are"""

    bl_idname = "kinemime.retake"
    bl_label = "Retake"

    def plan(self, context: Context, request: Request, arguments: dict[str, Any]) -> tuple[Request, TakeSettings]:
        directing = context.scene.kinemime_directing
        frames = directing.retake_first, directing.retake_last
        return _retaking(replace(request, loop=False), *frames, _parts(context, arguments))


class KINEMIME_OT_continue_take(_ChangesAction, Operator):
    """Carry on from the end of the action with the prompt and its length, in a copy of the action"""

    bl_idname = "kinemime.continue_take"
    bl_label = "Continue from End"

    def plan(self, context: Context, request: Request, arguments: dict[str, Any]) -> tuple[Request, TakeSettings]:
        from ..scene.actions import sampling
        from ..workflows.to_character import TakeSettings

        request = replace(panel_request(context, arguments | {"as_sequence": True}), loop=False)
        return request, TakeSettings("continuation", sampling.extent(take_list.character(context))[1] + 1)


class KINEMIME_OT_use_example(Operator):
    """Put this example into the prompt field"""

    bl_idname = "kinemime.use_example"
    bl_label = "Use Example"
    bl_options = {"UNDO", "INTERNAL"}

    prompt: StringProperty(description="The example")

    def execute(self, context: Context) -> Result:
        context.scene.kinemime.prompt = self.prompt
        return {"FINISHED"}


CLASSES = (KINEMIME_OT_generate, KINEMIME_OT_retake, KINEMIME_OT_continue_take, KINEMIME_OT_use_example)
