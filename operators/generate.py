"""The Generate button, which scripts call as `bpy.ops.kinemime.generate(prompt="a person waves", seconds=4)`."""

from __future__ import annotations

import math
import random
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bpy
from bpy.props import BoolProperty, FloatProperty, FloatVectorProperty, IntProperty, StringProperty
from bpy.types import Context, Operator

from ..errors import KinemimeError
from ..models.catalogue import MINILM, STARTER
from ..progress import Job
from ..scene import properties, status
from .base import JobOperator, Result

if TYPE_CHECKING:
    from ..jobs.generate import Request
    from ..jobs.variations import Variations

_ONCE = {"SKIP_SAVE", "HIDDEN"}


class KINEMIME_OT_generate(JobOperator, Operator):
    """Make a new take from the prompt, on the selected character or else on a new mannequin"""

    bl_idname = "kinemime.generate"
    bl_label = "Generate"
    bl_options = {"UNDO"}

    # The command line's flags. Each one that is left unset comes from the panel or the preferences.
    prompt: StringProperty(options=_ONCE, description="What the character does")
    seconds: FloatProperty(options=_ONCE, description="The take's length")
    frames: IntProperty(options=_ONCE, description="The take's length, at 30 frames a second")
    model: StringProperty(options=_ONCE, description="A motion model's name or file")
    encoder: StringProperty(options=_ONCE, description="A text encoder's name or file")
    steps: IntProperty(options=_ONCE, description="Denoising steps")
    seed: IntProperty(options=_ONCE, description="The seed of the first take")
    guidance: FloatVectorProperty(size=2, options=_ONCE, description="The strengths of the prompt and the constraints")
    constraints: StringProperty(options=_ONCE, subtype="FILE_PATH", description="A file of Kimodo's constraints")
    in_place: BoolProperty(options=_ONCE, description="Take the travel out")
    no_cleanup: BoolProperty(options=_ONCE, description="Leave the feet as the model put them")
    device: StringProperty(options=_ONCE, description="auto, cpu or numpy")
    precision: StringProperty(options=_ONCE, description="auto, exact or fast")
    threads: IntProperty(options=_ONCE, description="How many threads to use")
    variations: IntProperty(options=_ONCE, min=1, description="How many takes to make, each from the next seed")
    as_sequence: BoolProperty(options=_ONCE, description="Repeat the prompt to fill a length beyond 10 seconds")

    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set("Kinemime is generating. Wait, or press Esc")
        return "motion" not in status.running

    def start(self, context: Context) -> Job[Variations]:
        from ..jobs.variations import variations
        from ..scene.characters import Character

        options = context.scene.kinemime
        request = self._request(context)
        self._character = Character.selected(context)
        self._root_motion = options.root_motion
        if self.properties.is_property_set("in_place"):
            self._root_motion = "in_place" if self.in_place else options.root_motion.replace("in_place", "hips")
        fetches_encoder = (
            MINILM.name not in status.shelf.installed and (request.model or status.shelf.default.name) == STARTER.name
        )
        if fetches_encoder and not (bpy.app.online_access or bpy.app.background):
            raise KinemimeError("The starter's text encoder is not installed. Download it in Kinemime's preferences.")
        return variations(request, self._given("variations", options.variations))

    def finish(self, context: Context, made: Variations) -> None:
        warnings = list(made.warnings)
        for clip in made.clips:
            warnings += self._character.add_take(context, clip, self._root_motion)
        origin = made.clips[-1].origin
        if not self.properties.is_property_set("seed"):
            context.scene.kinemime.seed = made.clips[0].origin.seed
        context.scene.kinemime.format_version = 1  # A default is not saved until it is set.
        count = "a take" if len(made.clips) == 1 else f"{len(made.clips)} takes"
        self.tell("INFO", f"Added {count}, made by {origin.model}.")
        for warning in dict.fromkeys(warnings):
            self.tell("WARNING", warning)

    def _given(self, name: str, otherwise: Any) -> Any:
        return getattr(self, name) if self.properties.is_property_set(name) else otherwise

    def _request(self, context: Context) -> Request:
        from ..engine.devices import Compute
        from ..engine.sampler import Guidance
        from ..jobs.generate import Request

        options, preferred, given = context.scene.kinemime, properties.preferences(context), self._given
        status.look_at_store()
        model = given("model", properties.chosen_model(context.scene).name)
        encoder = given("encoder", "" if model == STARTER.name or preferred.encoder == "auto" else preferred.encoder)
        frames, threads = given("frames", None), given("threads", preferred.threads)
        seconds = given("seconds", options.seconds if frames is None else None)
        request = Request(
            prompts=[given("prompt", options.prompt)],
            seconds=None if seconds is None else [round(seconds, 5)],
            frames=None if frames is None else [frames],
            model=bpy.path.abspath(model) or None,
            encoder=bpy.path.abspath(encoder) or None,
            steps=given("steps", options.steps),
            seed=given("seed", random.randrange(1_000_000) if options.new_seed else options.seed),
            guidance=Guidance(*given("guidance", (options.text_guidance, options.constraint_guidance))),
            constraints=Path(bpy.path.abspath(self.constraints)) if self.constraints else None,
            cleanup=not given("no_cleanup", not options.cleanup),
            compute=Compute(
                given("device", preferred.device), given("precision", preferred.precision), threads or None
            ),
        )
        if self.as_sequence and seconds and 0 < seconds < 1e4:
            parts = math.ceil(seconds / properties.LONGEST_PROMPT_SECONDS)
            request = replace(request, prompts=list(request.prompts) * parts, seconds=[seconds / parts])
        return request


class KINEMIME_OT_use_example(Operator):
    """Put this example into the prompt field"""

    bl_idname = "kinemime.use_example"
    bl_label = "Use Example"
    bl_options = {"UNDO", "INTERNAL"}

    prompt: StringProperty(description="The example")

    def execute(self, context: Context) -> Result:
        context.scene.kinemime.prompt = self.prompt
        return {"FINISHED"}


CLASSES = (KINEMIME_OT_generate, KINEMIME_OT_use_example)
