"""The buttons that make takes. Scripts call them as `bpy.ops.kinemime.generate(prompt="a person waves", seconds=4)`."""

from __future__ import annotations

import math
import random
from typing import TYPE_CHECKING, Any

from bpy.props import BoolProperty, IntProperty, StringProperty
from bpy.types import Context, Operator

from ..errors import code_of
from ..models.catalogue import STARTER
from ..options import COMPUTE, GENERATE, ONE_JOB, OUTPUT, QUICK
from ..progress import Job
from ..scene.files.paths import absolute, name_or_path
from ..scene.properties import status
from ..scene.properties.from_options import panel_values, with_options
from ..scene.properties.settings import LONGEST_PROMPT_SECONDS, chosen_model, preferences, uses_sequence
from ..scene.rigs import selection
from ..scene.takes import take_list
from . import editing
from .base import ONCE, JobOperator, QuickOperator, compute_values, given, requires, show
from .rigging import RigsFirst

if TYPE_CHECKING:
    from ..motion.clip import Clip
    from ..scene.takes.take_settings import TakeSettings
    from ..workflows.generate import Generate
    from ..workflows.to_character import ToTake


def new_seed() -> int:
    return random.randrange(1_000_000)


def from_panel(context: Context, arguments: dict[str, Any]) -> dict[str, Any]:
    """The panel's settings and the preferences, except where the arguments say otherwise."""
    scene, options, encoder = context.scene, context.scene.kinemime, preferences(context).encoder
    status.look_at_store()
    values = panel_values(scene, GENERATE)
    values["quick"] &= arguments.keys().isdisjoint(QUICK)
    values |= {"prompt": options.prompt, "seconds": None if "frames" in arguments else options.seconds}
    values |= {"model": chosen_model(scene).name, "no_cleanup": not options.cleanup}
    values |= {"seed": 0 if "seeds" in arguments else new_seed() if options.new_seed else options.seed}
    values |= {"guidance": (options.text_guidance, options.constraint_guidance)}
    values |= {"loop": scene.kinemime_directing.loop and not arguments.get("after")}
    values |= arguments | compute_values(context, arguments)
    if "encoder" not in arguments and values["model"] != STARTER.name and encoder != "auto":
        values["encoder"] = encoder
    values |= {name: name_or_path(values.get(name, "")) for name in ("model", "encoder")}
    values |= {name: absolute(values[name]) for name in ("constraints", "embedding", "noise") if values.get(name)}
    return values | _prompts(context, arguments, values["prompt"], values["seconds"] and round(values["seconds"], 5))


def _prompts(context: Context, arguments: dict[str, Any], prompt: str, seconds: float | None) -> dict[str, Any]:
    """The panel's sequence, or else the prompt, which may be repeated to fill a long take."""
    if uses_sequence(context.scene) and arguments.keys().isdisjoint({"prompt", "seconds", "frames"}):
        beats = context.scene.kinemime_directing.beats
        draws = context.scene.kinemime.new_seed and "seed" not in arguments
        seeds = [new_seed() if draws and not beat.keep_seed else beat.seed for beat in beats]
        return {
            "prompt": [beat.prompt for beat in beats],
            "seconds": [round(beat.seconds, 5) for beat in beats],
            "seed": arguments.get("seed", 0),
            "seeds": arguments.get("seeds") or seeds,
        }
    longest = LONGEST_PROMPT_SECONDS
    if (arguments.get("as_sequence") or not prompt.strip()) and seconds and longest < seconds < 1e4:
        parts = math.ceil(seconds / longest)
        lengths = [(round(30 * seconds) + part) // parts / 30 for part in range(parts)]
        return {"prompt": [prompt] * parts, "seconds": lengths}
    return {"prompt": [prompt], "seconds": seconds}


class MakesTakes(JobOperator):
    """A mixin that generates takes and puts them on the character."""

    bl_options = {"UNDO"}
    poll = requires("Kinemime is generating. Wait, or press Esc", lambda context: "motion" not in status.running)

    def generate(self, values: dict[str, Any], to: ToTake, variations: int) -> Job[list[Clip]]:
        from ..workflows.generate import Generate

        self.workflow = Generate(values, to, variations)
        return self.workflow.run()

    def finish(self, context: Context, clips: list[Clip]) -> None:
        # The panel describes the starter itself.
        self.workflow.notes = [note for note in self.workflow.notes if code_of(note) != "starter"]
        result = self.workflow.finish(clips)
        show(context, result.made)
        context.scene.kinemime.format_version = 1  # A default is not saved until it is set.
        context.scene.kinemime_directing.format_version = 1
        count = "a take" if len(clips) == 1 else f"{len(clips)} takes"
        self.tell("INFO", f"Added {count}.")
        self.tell_all(result.notes, result.warnings)


@with_options(GENERATE | ONE_JOB, "prompt", "seconds", "frames", "model", "encoder", "seed", "guidance", "no_cleanup")
@with_options(COMPUTE | {name: option for name, option in GENERATE.items() if option.panel})
class _FromPanel(MakesTakes):
    """An argument that is left unset comes from the panel or the preferences."""

    properties: Any
    variations: IntProperty(options=ONCE, min=1, description="How many takes to make, each from the next seed")

    def plan(self, context: Context, arguments: dict[str, Any]) -> tuple[dict[str, Any], TakeSettings]:
        """What to generate, and where in the scene's frames it goes."""
        raise NotImplementedError

    def start(self, context: Context) -> Job[list[Clip]]:
        from ..workflows.generate import Generate
        from ..workflows.to_character import ToTake

        arguments = given(self)
        values, settings = self.plan(context, arguments)
        self._is_seeded, self._rigs = "seed" in arguments, RigsFirst(context, settings.kind == "new")
        variations, plans = arguments.get("variations", context.scene.kinemime.variations), []
        # A mesh that is still to be rigged has no directions, and must not follow those of the chosen character.
        for armature in [selection.character(context), *[None] * self._rigs.is_pending]:
            plans.append(Generate(values, ToTake(armature, settings, values.get("reduce")), variations))
        return self._rigs.before(self._run(plans))

    def _run(self, plans: list[Generate]) -> Job[list[Clip]]:
        self.workflow = plans[self._rigs.is_pending]
        return (yield from self.workflow.run())

    def finish(self, context: Context, clips: list[Clip]) -> None:
        self.tell_all(*self._rigs.finish(context, self.workflow.to))
        super().finish(context, clips)
        request, beats = self.workflow.request, context.scene.kinemime_directing.beats
        if request.seeds is None and not self._is_seeded:
            context.scene.kinemime.seed = request.seed
        elif request.seeds and [beat.prompt for beat in beats] == request.prompts:  # They may have been edited.
            for beat, seed in zip(beats, request.seeds, strict=True):
                beat.seed = seed


def _with_parts(context: Context, arguments: dict[str, Any]) -> dict[str, Any]:
    return from_panel(context, {"parts": context.scene.kinemime_editing.chosen_parts()} | arguments)


def _with_edits(context: Context, values: dict[str, Any]) -> dict[str, Any]:
    """Add the panel's gait, stance and hands for a new take."""
    options = context.scene.kinemime_editing
    if options.use_gait and values["loop"]:
        values = dict(zip(("speed", "direction"), options.gait(), strict=True)) | values
    if options.use_stance and values.keys().isdisjoint({"stance", "speed", "direction", "redo"}):
        values = editing.stance_of(options) | values
    return values if options.new_hands == "relaxed" else {"hands": options.new_hands} | values


@with_options(GENERATE)
@with_options(OUTPUT, "reduce")
class KINEMIME_OT_generate(_FromPanel, Operator):
    """Make a new take from the prompt and the directions, on the selected character or mesh, or a new mannequin"""

    bl_idname = "kinemime.generate"
    bl_label = "Generate"

    seeds: StringProperty(options=ONCE, description="One for each prompt, separated by spaces")
    as_sequence: BoolProperty(options=ONCE, description="Repeat the prompt to fill a length beyond 10 seconds")

    def plan(self, context: Context, arguments: dict[str, Any]) -> tuple[dict[str, Any], TakeSettings]:
        from ..edits.settings import parts_from
        from ..scene.actions import sampling
        from ..scene.takes.take_settings import TakeSettings

        values, frames = _with_parts(context, arguments) | {"in_place": None}, arguments.get("range")
        if parts_from(values["parts"]) and not (frames or self.redo):
            frames = sampling.extent(editing.chosen(selection.character(context), "a character to move parts of"))
        if frames or self.redo:
            values["loop"] = self.loop
        if frames and not self.redo:
            return values | {"range": None, "direction": None}, TakeSettings("retake", frames[0], frames[1])
        root_motion = context.scene.kinemime.root_motion
        if "in_place" in arguments:
            root_motion = "in_place" if self.in_place else root_motion.replace("in_place", "hips")
        first = context.scene.kinemime_directing.start_frame
        return _with_edits(context, values), TakeSettings(first=first, root_motion=root_motion)


class _ChangesAction(_FromPanel):
    @classmethod
    def poll(cls: type[Operator], context: Context) -> bool:
        if not take_list.assigned(context):
            cls.poll_message_set("Select a character that plays an action")
            return False
        return super().poll(context)


@with_options(GENERATE, "parts")
class KINEMIME_OT_retake(_ChangesAction, Operator):
    """Make these frames anew from the prompt, in a copy of the action. All other frames stay as they are"""

    bl_idname = "kinemime.retake"
    bl_label = "Retake"

    def plan(self, context: Context, arguments: dict[str, Any]) -> tuple[dict[str, Any], TakeSettings]:
        from ..scene.takes.take_settings import TakeSettings

        directing = context.scene.kinemime_directing
        settings = TakeSettings("retake", directing.retake_first, directing.retake_last)
        return _with_parts(context, arguments | {"loop": False}), settings


class KINEMIME_OT_continue_take(_ChangesAction, Operator):
    """Carry on from the end of the action with the prompt and its length, in a copy of the action"""

    bl_idname = "kinemime.continue_take"
    bl_label = "Continue from End"

    def plan(self, context: Context, arguments: dict[str, Any]) -> tuple[dict[str, Any], TakeSettings]:
        from ..scene.actions import sampling
        from ..scene.takes.take_settings import TakeSettings

        settings = TakeSettings("continuation", sampling.extent(selection.character(context))[1] + 1)
        return from_panel(context, arguments | {"as_sequence": True, "loop": False}), settings


class KINEMIME_OT_use_example(QuickOperator, Operator):
    """Put this example into the prompt field"""

    bl_idname = "kinemime.use_example"
    bl_label = "Use Example"
    bl_options = {"UNDO", "INTERNAL"}

    prompt: StringProperty(description="The example")

    def act(self, context: Context) -> None:
        context.scene.kinemime.prompt = self.prompt
