"""The buttons that make takes. Scripts call them as `bpy.ops.kinemime.generate(prompt="a person waves", seconds=4)`."""

from __future__ import annotations

import math
import random
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import bpy
from bpy.props import (
    BoolProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
    IntVectorProperty,
    StringProperty,
)
from bpy.types import Context, Operator

from ..errors import KinemimeError
from ..models.catalogue import MINILM, STARTER
from ..progress import Job
from ..scene import library, properties, status
from . import editing
from .base import JobOperator, Result

if TYPE_CHECKING:
    from ..jobs.generate import Request
    from ..jobs.variations import Variations
    from .shots import Shot, Slate

_ONCE = {"SKIP_SAVE", "HIDDEN"}


def new_seed() -> int:
    return random.randrange(1_000_000)


def panel_request(context: Context, arguments: dict[str, Any]) -> Request:
    """The panel's settings and the preferences, except where the arguments say otherwise."""
    from ..engine.devices import Compute
    from ..engine.sampler import Guidance
    from ..jobs.request import Request, read_array

    def file(name: str) -> Path | None:
        return Path(bpy.path.abspath(arguments[name])) if arguments.get(name) else None

    options, preferred, given = context.scene.kinemime, properties.preferences(context), arguments.get
    status.look_at_store()
    model = given("model", properties.chosen_model(context.scene).name)
    encoder = given("encoder", "" if model == STARTER.name or preferred.encoder == "auto" else preferred.encoder)
    frames, threads = given("frames"), given("threads", preferred.threads)
    seconds = given("seconds", options.seconds if frames is None else None)
    request = Request(
        prompts=[given("prompt", options.prompt)],
        seconds=None if seconds is None else [round(seconds, 5)],
        frames=None if frames is None else [frames],
        model=bpy.path.abspath(model) or None,
        encoder=bpy.path.abspath(encoder) or None,
        steps=given("steps", options.steps),
        sampler=given("sampler", options.sampler),
        seed=given("seed", new_seed() if options.new_seed else options.seed),
        guidance=Guidance(*given("guidance", (options.text_guidance, options.constraint_guidance))),
        constraints=file("constraints"),
        embedding=read_array(file("embedding"), "--embedding"),
        noise=read_array(file("noise"), "--noise"),
        loop=given("loop", context.scene.kinemime_directing.loop),
        cleanup=not given("no_cleanup", not options.cleanup),
        compute=Compute(given("device", preferred.device), given("precision", preferred.precision), threads or None),
    )
    if properties.uses_sequence(context.scene) and arguments.keys().isdisjoint({"prompt", "seconds", "frames"}):
        beats, draws = context.scene.kinemime_directing.beats, options.new_seed and "seed" not in arguments
        return replace(
            request,
            prompts=[beat.prompt for beat in beats],
            seconds=[round(beat.seconds, 5) for beat in beats],
            seed=given("seed", 0),
            seeds=[new_seed() if draws and not beat.keep_seed else beat.seed for beat in beats],
        )
    longest = properties.LONGEST_PROMPT_SECONDS
    if (given("as_sequence") or not request.prompts[0].strip()) and seconds and longest < seconds < 1e4:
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

    def run(self, shot: Shot, count: int) -> Job[Variations]:
        from ..jobs.variations import variations

        is_starter = (shot.request.model or status.shelf.default.name) == STARTER.name
        fetches_encoder = is_starter and MINILM.name not in status.shelf.installed
        if fetches_encoder and not (bpy.app.online_access or bpy.app.background):
            raise KinemimeError("The starter's text encoder is not installed. Download it in Kinemime's preferences.")
        self._shot = shot
        return variations(shot.request, count)

    def landed(self) -> None:
        """Do more to the take that has just been added."""

    def finish(self, context: Context, made: Variations) -> None:
        warnings = list(map(self._shot.reworded, made.warnings))
        for clip in made.clips:
            warnings += self._shot.land(context, clip)
            self.landed()
        context.scene.kinemime.format_version = 1  # A default is not saved until it is set.
        context.scene.kinemime_directing.format_version = 1
        count = "a take" if len(made.clips) == 1 else f"{len(made.clips)} takes"
        self.tell("INFO", f"Added {count}, made by {made.clips[-1].origin.model}.")
        for note in dict.fromkeys(made.notes):
            self.tell("INFO", self._shot.reworded(note))
        for warning in dict.fromkeys(warnings):
            self.tell("WARNING", warning)


class _FromPanel(MakesTakes):
    properties: Any

    # The command line's flags. Each one that is left unset comes from the panel or the preferences.
    prompt: StringProperty(options=_ONCE, description="What the character does")
    seconds: FloatProperty(options=_ONCE, description="The take's length")
    frames: IntProperty(options=_ONCE, description="The take's length, at 30 frames a second")
    model: StringProperty(options=_ONCE, description="A motion model's name or file")
    encoder: StringProperty(options=_ONCE, description="A text encoder's name or file")
    steps: IntProperty(options=_ONCE, description="Denoising steps")
    sampler: StringProperty(options=_ONCE, description="ddim or dpm")
    seed: IntProperty(options=_ONCE, description="The seed of the first take")
    guidance: FloatVectorProperty(size=2, options=_ONCE, description="The strengths of the prompt and the constraints")
    no_cleanup: BoolProperty(options=_ONCE, description="Leave the feet as the model put them")
    device: StringProperty(options=_ONCE, description="auto, cpu, gpu or numpy")
    precision: StringProperty(options=_ONCE, description="auto, exact or fast")
    threads: IntProperty(options=_ONCE, description="How many threads to use")
    variations: IntProperty(options=_ONCE, min=1, description="How many takes to make, each from the next seed")

    def plan(self, context: Context, request: Request, arguments: dict[str, Any]) -> tuple[Request, Slate]:
        raise NotImplementedError

    def start(self, context: Context) -> Job[Variations]:
        from .shots import Shot

        arguments = editing.given(self)
        request, slate = self.plan(context, panel_request(context, arguments), arguments)
        shot, self._is_seeded = Shot(context, request, slate), "seed" in arguments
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
    from ..jobs.flags import parts_from

    return parts_from(arguments.get("parts", context.scene.kinemime_editing.chosen_parts()))


def _with_edits(context: Context, request: Request, arguments: dict[str, Any]) -> Request:
    """Add the gait, the stance and the hands of a new take."""
    from ..jobs import flags
    from ..scene import hands
    from ..scene.spaces import Space
    from .arguments import edits_for

    options, armature, values = context.scene.kinemime_editing, library.character(context), dict(arguments)
    if options.use_gait and request.loop:
        values = dict(zip(("speed", "direction"), options.gait(), strict=True)) | values
    if options.use_stance and values.keys().isdisjoint({"stance", "speed", "direction", "redo"}):
        values = editing.stance_of(options) | values
    if options.new_hands != "relaxed":
        values.setdefault("hands", options.new_hands)
    edits = edits_for(armature, {name: value for name, value in values.items() if name in flags.EDITS and value != ""})
    if armature and (edits or "speed" in values):
        hands.check(armature, space := Space.of(armature), edits)
        request, edits = replace(request, leg_length=space.figure.leg_length), replace(edits, for_rig=True)
    direction = flags.degrees_from(values["direction"]) if "direction" in values else None
    return replace(request, edits=edits, speed=values.get("speed"), direction=direction)


def _retaking(request: Request, first: int, last: int, parts: tuple[str, ...]) -> tuple[Request, Slate]:
    from .shots import Slate

    if request.constraints:
        raise KinemimeError("A file of constraints is for a whole new take. For a retake, import it as directions.")
    if request.seeds is None:  # The range gives the length, which only the parts of a sequence share out.
        request = replace(request, prompts=request.prompts[:1], seconds=None, frames=None)
    return replace(request, parts=parts), Slate("retake", first, last)


class KINEMIME_OT_generate(_FromPanel, Operator):
    """Make a new take from the prompt and the directions, on the selected character or else on a new mannequin"""

    bl_idname = "kinemime.generate"
    bl_label = "Generate"

    constraints: StringProperty(
        options=_ONCE, subtype="FILE_PATH", description="A file of Kimodo's constraints, in place of the directions"
    )
    loop: BoolProperty(options=_ONCE, description="Make a seamless cycle")
    in_place: BoolProperty(options=_ONCE, description="Take the travel out")
    redo: StringProperty(options=_ONCE, subtype="FILE_PATH", description="A clip file, to retake `range` of")
    range: IntVectorProperty(
        size=2,
        options=_ONCE,
        description="The first and the last frame to make anew: the scene's, or with `redo` the file's, from 0",
    )
    reduce: FloatProperty(options=_ONCE, description="Add a copy with few keys, within this many centimetres")
    embedding: StringProperty(options=_ONCE, subtype="FILE_PATH", description="A .npy file, in place of the encoder")
    noise: StringProperty(options=_ONCE, subtype="FILE_PATH", description="A .npy file, in place of the seed")
    as_sequence: BoolProperty(options=_ONCE, description="Repeat the prompt to fill a length beyond 10 seconds")
    speed: FloatProperty(options=_ONCE, description="A loop's speed on this character, in metres a second")
    direction: StringProperty(options=_ONCE, description="A loop's: forward, left, back, right, or degrees to her left")
    parts: StringProperty(options=_ONCE, description="Change only these parts of her action, separated by spaces")
    mirror: BoolProperty(options=_ONCE, description="Swap left and right")
    stance: StringProperty(options=_ONCE, description="An action's name or a clip file, to begin and end in")
    stance_frame: IntProperty(options=_ONCE, description="The action's frame, or the file's counted from 0")
    hands: StringProperty(options=_ONCE, description="relaxed, fist, grip, flat, none, an action's name or a clip file")
    left_hand: StringProperty(options=_ONCE, description="The same for the left hand alone")
    right_hand: StringProperty(options=_ONCE, description="The same for the right hand alone")
    hands_range: IntVectorProperty(size=2, options=_ONCE, description="The frames with those shapes, counted from 0")
    pin_left: StringProperty(options=_ONCE, description="other, still, or an object's name")
    pin_right: StringProperty(options=_ONCE, description="The same for the right hand")
    pin_range: IntVectorProperty(size=2, options=_ONCE, description="The frames that are pinned, counted from 0")

    def landed(self) -> None:
        from ..scene import reducing

        if self.properties.is_property_set("reduce"):
            reducing.reduce(self._shot.character.armature(), self.reduce)

    def plan(self, context: Context, request: Request, arguments: dict[str, Any]) -> tuple[Request, Slate]:
        from ..scene import engines, recordings
        from ..scene.sources import load_clip
        from .shots import Slate

        if "reduce" in arguments:
            engines.checked_error(self.reduce)
        frames = (self.range[0], self.range[1]) if "range" in arguments else None
        parts = _parts(context, arguments)
        if parts and not (frames or self.redo):
            frames = recordings.extent(editing.chosen(library.character(context), "a character to move parts of"))
        if frames or self.redo:
            request = replace(request, loop=self.loop)
        if self.redo:
            request = replace(request, redo=load_clip(Path(bpy.path.abspath(self.redo))), range=frames, parts=parts)
        elif frames:
            return _retaking(request, *frames, parts)
        request = _with_edits(context, request, arguments)
        root_motion = context.scene.kinemime.root_motion
        if "in_place" in arguments:
            root_motion = "in_place" if self.in_place else root_motion.replace("in_place", "hips")
        return request, Slate(first=context.scene.kinemime_directing.start_frame, root_motion=root_motion)


class _ChangesAction(_FromPanel):
    @classmethod
    def poll(cls: type[Operator], context: Context) -> bool:
        armature = library.character(context)
        if not (armature and armature.animation_data and armature.animation_data.action):
            cls.poll_message_set("Select a character that plays an action")
            return False
        return super().poll(context)


class KINEMIME_OT_retake(_ChangesAction, Operator):
    """Make these frames anew from the prompt, in a copy of the action. All other frames stay as they are"""

    bl_idname = "kinemime.retake"
    bl_label = "Retake"

    parts: StringProperty(options=_ONCE, description="Change only these parts of the body, separated by spaces")

    def plan(self, context: Context, request: Request, arguments: dict[str, Any]) -> tuple[Request, Slate]:
        directing = context.scene.kinemime_directing
        frames = directing.retake_first, directing.retake_last
        return _retaking(replace(request, loop=False), *frames, _parts(context, arguments))


class KINEMIME_OT_continue_take(_ChangesAction, Operator):
    """Carry on from the end of the action with the prompt and its length, in a copy of the action"""

    bl_idname = "kinemime.continue_take"
    bl_label = "Continue from End"

    def plan(self, context: Context, request: Request, arguments: dict[str, Any]) -> tuple[Request, Slate]:
        from ..scene import retakes
        from .shots import Slate

        request = replace(panel_request(context, arguments | {"as_sequence": True}), loop=False)
        return request, Slate("continuation", retakes.extent(library.character(context))[1] + 1)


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
