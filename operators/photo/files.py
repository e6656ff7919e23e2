"""Opens a photo or a video, and asks which frames of a video to use."""

import math
from pathlib import Path
from typing import Any

from bpy.props import BoolProperty, IntProperty, StringProperty
from bpy.types import Context, Event, Operator

from ...errors import KinemimeError
from ...scene.capture import footage
from ...scene.properties import photo, status
from ..base import ONCE, Result, compute_values, reporting
from ..file_dialogs import OpensFiles, browse
from .base import hand_over, source_of


class KINEMIME_OT_photo_open(OpensFiles, Operator):
    """Open a photo, a video, or all the files of an image sequence, and make a posed or moving body from it"""

    bl_idname = "kinemime.photo_open"
    bl_label = "Body from Photo or Video"

    filter_image: BoolProperty(default=True, options={"HIDDEN"}, description="Show pictures")
    filter_movie: BoolProperty(default=True, options={"HIDDEN"}, description="Show videos")
    filter_folder: BoolProperty(default=True, options={"HIDDEN"}, description="Show folders")
    filter_glob: StringProperty(default="*.heic;*.heif;*.avif;*.jfif", options={"HIDDEN"}, description="Show these too")
    again: BoolProperty(options=ONCE, description="Take the panel's image, or else the file that was opened last")
    pick: BoolProperty(options=ONCE, description="First show the picture, to click a person or draw a box")

    @classmethod
    def description(cls, context: Context, given: Any) -> str:
        if given.pick:
            return "Show the picture, to click a person or to draw a box around one"
        return "Make a posed or moving body from this picture" if given.again else cls.__doc__ or ""

    def invoke(self, context: Context, event: Event) -> Result:
        return self.execute(context) if self.filepath or self.files or self.again else browse(self, context)

    def execute(self, context: Context) -> Result:
        options = context.scene.kinemime_photo
        with reporting(self):
            if "motion" in status.running:
                raise KinemimeError("Kinemime is busy. Wait, or press Esc.")
            frames: dict[str, int] = {}
            if not self.again:
                path, frames = self._chosen()
                options.filepath, options.image = str(path), None
            image = options.image
            is_video = image.source in ("MOVIE", "SEQUENCE") if image else footage.is_footage(Path(options.filepath))
            return hand_over(self, "photo_video" if is_video else "photo", pick=self.pick, **frames)
        return {"CANCELLED"}

    def _chosen(self) -> tuple[Path, dict[str, int]]:
        """Several files are a range of their sequence."""
        paths = [path.absolute() for path in self.paths()]
        if len(paths) == 1:
            return paths[0], {}
        pattern, *others = {footage.pattern_of(path) for path in paths}
        if others or pattern.suffix.lower() in footage.VIDEO_ENDINGS:
            raise KinemimeError("These files are no numbered sequence of pictures. Open one at a time.")
        numbers = [number for number, file in enumerate(footage.open_footage(pattern, 1).files, 1) if file in paths]
        return pattern, {"first": numbers[0], "last": numbers[-1]} if numbers else {}


class KINEMIME_OT_photo_video(Operator):
    """Choose the frames of the video or the sequence, and see how long they will take"""

    bl_idname = "kinemime.photo_video"
    bl_label = "Motion from Video"
    bl_options = {"INTERNAL"}

    first: IntProperty(name="First Frame", min=1, default=1, options={"SKIP_SAVE"}, description="Counted from 1")
    last: IntProperty(name="Last Frame", min=1, default=1, options={"SKIP_SAVE"}, description="Counted from 1")
    step: IntProperty(
        name="Step", min=1, soft_max=15, default=1, description="Look at every Nth frame, and fill in the others"
    )
    pick: BoolProperty(
        name="Choose the Person", options={"SKIP_SAVE"}, description="In the first frame, click or draw a box"
    )
    all: BoolProperty(
        name="Everybody", options={"SKIP_SAVE"}, description="Take each person, also those who come in later"
    )
    frames: IntProperty(options=ONCE, description="How many the video has")
    model: StringProperty(options=ONCE, description="The model's title")
    pace: IntProperty(options=ONCE, description="The seconds that a thousand frames take")

    def invoke(self, context: Context, event: Event) -> Result:
        from ...jobs.capture import video
        from ...scene.capture import decoding

        with reporting(self):
            status.look_at_store()
            source, model = source_of(context, {}), photo.chosen_model(context.scene)
            assert isinstance(source, Path)
            self.frames = footage.open_footage(source, 1, decoding.probe).frames
            self.last = self.last if self.properties.is_property_set("last") else self.frames
            self.model, self.all = model.title, context.scene.kinemime_photo.people == "all" and not self.pick
            self.pace = math.ceil(video.seconds_for(1000, model.name, compute_values(context, {})))
            return context.window_manager.invoke_props_dialog(self)
        return {"CANCELLED"}

    def draw(self, context: Context) -> None:
        from ...jobs.capture.video import time_text

        layout = self.layout
        layout.use_property_split = True
        for name in ("first", "last", "step", "all"):
            layout.prop(self, name)
        row = layout.row()
        row.active = not self.all
        row.prop(self, "pick")
        count = len(range(self.first, min(self.last, self.frames) + 1, self.step))
        time = time_text(count * self.pace / 1000) + " for each person" * self.all
        layout.label(text=f"{count} of {self.frames} frames: about {time}", icon="TIME")
        layout.label(text=self.model, icon="FILE_3D")
        layout.label(text="Esc stops early, and keeps what is done", icon="INFO")

    def execute(self, context: Context) -> Result:
        last = min(self.last, self.frames or self.last)
        frames = {"range": (self.first - 1, last - 1)} if self.properties.is_property_set("last") else {}
        whom = {"all": self.all} if self.properties.is_property_set("all") else {}
        return hand_over(self, "photo", step=self.step, pick=self.pick and not self.all, **frames, **whom)
