"""Edits the list of prompts."""

import math

from bpy.props import IntProperty
from bpy.types import Context, Operator

from ..scene.directions import markers
from ..scene.properties import settings
from .base import QuickOperator, requires
from .generate import new_seed


class KINEMIME_OT_beat_add(QuickOperator, Operator):
    """Add a part to the sequence. An empty list is filled from the prompt, in parts of 10 seconds at most"""

    bl_idname = "kinemime.beat_add"
    bl_label = "Add Part"
    bl_options = {"UNDO", "INTERNAL"}

    def act(self, context: Context) -> None:
        options, directing = context.scene.kinemime, context.scene.kinemime_directing
        beats = directing.beats
        if beats:
            prompt, lengths = beats[min(directing.beat, len(beats) - 1)].prompt, [3.0]
        else:
            parts = math.ceil(options.seconds / settings.LONGEST_PROMPT_SECONDS)
            prompt, lengths = options.prompt, [options.seconds / parts] * parts
        for seconds in lengths:
            beat = beats.add()
            beat.prompt, beat.seconds, beat.seed = prompt, seconds, new_seed()
        directing.beat, directing.format_version, directing.use_sequence = len(beats) - 1, 1, True


class _OnBeat(QuickOperator):
    bl_options = {"UNDO", "INTERNAL"}
    poll = requires(
        "Choose a part in the list",
        lambda context: context.scene.kinemime_directing.beat < len(context.scene.kinemime_directing.beats),
    )


class KINEMIME_OT_beat_remove(_OnBeat, Operator):
    """Take this part out of the sequence"""

    bl_idname = "kinemime.beat_remove"
    bl_label = "Remove Part"

    def act(self, context: Context) -> None:
        directing = context.scene.kinemime_directing
        directing.beats.remove(directing.beat)
        directing.beat = min(directing.beat, len(directing.beats) - 1)
        directing.use_sequence = directing.use_sequence and bool(directing.beats)


class KINEMIME_OT_beat_move(_OnBeat, Operator):
    """Play this part earlier or later"""

    bl_idname = "kinemime.beat_move"
    bl_label = "Move Part"

    by: IntProperty(description="How many places down the list", options={"HIDDEN"})

    def act(self, context: Context) -> None:
        directing = context.scene.kinemime_directing
        place = min(max(directing.beat + self.by, 0), len(directing.beats) - 1)
        directing.beats.move(directing.beat, place)
        directing.beat = place
        markers.refresh(context.scene)
