"""The Photo panel's settings, and what a made camera remembers so that its people can be solved again."""

from typing import Any

from bpy.props import BoolProperty, CollectionProperty, IntProperty, IntVectorProperty, PointerProperty, StringProperty
from bpy.types import Camera, Context, Image, Object, PropertyGroup, Scene

from ...models.catalogue import DRAFT, MODELS, SAM3D_BODY, Model
from ...options import HEIGHTS, PHOTO
from ..directions.objects import is_armature
from ..rigs import selection
from . import fields, status
from .from_options import with_panel_fields

VERSION = 1
# Files store an entry's number, so it never changes.
_MODELS = [
    ("auto", "Best Installed", "SAM 3D Body once it is installed; until then the draft", 0),
    (DRAFT.name, DRAFT.title, DRAFT.about, 1),
    (SAM3D_BODY.name, SAM3D_BODY.title, SAM3D_BODY.about, 2),
]
_PEOPLE = [
    ("ask", "Ask", "Show the photo, to click one, take all or draw a box", 0),
    ("prominent", "Most Prominent", "Take the one who is largest and clearest", 1),
    ("all", "All", "Make a body for each, on one floor and with one camera", 2),
]


def _mark_doubts(options: Any, context: Context) -> None:
    from ..capture import doubt_markers

    doubt_markers.refresh(options.id_data)


@with_panel_fields(PHOTO)
class KINEMIME_PG_photo(PropertyGroup):
    format_version: IntProperty(default=VERSION, options={"HIDDEN"}, description="The version of these settings")
    filepath: StringProperty(options={"HIDDEN"}, description="The photo or video that was opened last")
    image: PointerProperty(type=Image, name="Image", description="A photo, video or sequence that is in this file")
    model: fields.choice("Model", "The model that finds the pose", items=_MODELS)
    people: fields.choice(
        "Several People", "Whom to take when the photo or the video shows several people", items=_PEOPLE
    )
    height: fields.number(
        "Height (m)",
        "The person's height; with several, the most prominent one's. At 0 it is a plausible adult's",
        min=0,
        max=HEIGHTS[1],
        step=1,
        precision=2,
    )
    lens: fields.number(
        "Lens",
        "The focal length in mm on a full-frame camera. At 0 it is the photo's or 43 mm, and a video's is measured",
        min=0,
        soft_max=300,
        step=100,
        precision=0,
    )
    level: fields.switch(
        "Stand Upright",
        "Tilt the camera so that a standing person is upright. Otherwise the camera is level",
        default=True,
    )
    use_selected: fields.switch(
        "Onto Character",
        "With a character of yours selected, pose that one in a new take, and make no body",
        default=True,
    )
    character: PointerProperty(
        type=Object,
        name="Character",
        description="Who takes the pose. If empty: the selected character of yours, or the scene's only one",
        poll=is_armature,
    )
    use_parts: fields.switch("Only Some Parts", "Pose only the chosen parts, over the whole action")
    mark_doubts: fields.switch(
        "Mark Doubtful Frames",
        "Put a marker on the timeline where a person of a video or a live take was lost, hidden or unclear",
        default=True,
        update=_mark_doubts,
    )
    camera: PointerProperty(type=Object, description="The camera of the latest photo")
    own_camera: PointerProperty(type=Object, description="In older files, the scene's camera that a photo's replaced")
    own_size: IntVectorProperty(size=3, options={"HIDDEN"}, description="Its resolution and percentage")


class KINEMIME_PG_photo_person(PropertyGroup):
    armature: PointerProperty(type=Object, description="The body that was made, or the character that was posed")
    mesh: PointerProperty(type=Object, description="The body's mesh")
    is_body: BoolProperty(description="Whether the armature was made from the photo")
    take: StringProperty(description="A checksum of the take that holds the pose on the user's character")
    solved: StringProperty(description="The box, the joints' pixels and those that were dragged, as JSON")
    posed: StringProperty(description="The bones as they were solved, before any posing by hand, as JSON")
    # For a video:
    filmed: StringProperty(description="The motion as it was captured, and how well each joint was seen in each frame")
    corrected: StringProperty(description="The motion after the dragged joints, if there are any")
    body: PointerProperty(type=Object, description="The body that was made, also while a character has its motion")
    character: PointerProperty(
        type=Object, name="Character", description="Who plays this person. If empty: their own body", poll=is_armature
    )


class KINEMIME_PG_photo_camera(PropertyGroup):
    format_version: IntProperty(description="The version of this record; 0 on any other camera")
    title: StringProperty(description="The name of the photo, which says if the pose is a draft")
    model: StringProperty(description="The model's name or folder")
    licence: StringProperty(description="The model's licence")
    level: BoolProperty(description="Whether the camera was tilted to stand the people upright")
    size: IntVectorProperty(size=2, description="The upright photo's width and height")
    image: PointerProperty(type=Image, description="The upright photo. A video has none")
    video: StringProperty(description="What the cameras of one video's shots have in common")
    shot: IntProperty(description="The number of the shot in its video, from 1")
    people: CollectionProperty(type=KINEMIME_PG_photo_person, description="Who was found in it")


def record(camera: Object | None) -> Any:
    """None unless it is a made camera. Merely reading the property would store it on every camera."""
    is_made = camera and camera.type == "CAMERA" and camera.data.is_property_set("kinemime_photo")
    return camera.data.kinemime_photo if camera and is_made and camera.data.kinemime_photo.format_version else None


def people(scene: Scene) -> list[tuple[Object, Any]]:
    """Each person with the camera, the latest photo's first. One that was deleted lingers in the record."""
    cameras = sorted(filter(record, scene.objects), key=lambda camera: camera != scene.kinemime_photo.camera)
    pairs = ((camera, person) for camera in cameras for person in record(camera).people)
    return [(camera, person) for camera, person in pairs if person.armature and person.armature.users_scene]


def chosen(context: Context) -> tuple[Object, Any] | None:
    """The selected person, or one of the selected camera, or else one of the latest photo."""
    found, armature, active = people(context.scene), selection.character(context), context.view_layer.objects.active
    if latest := context.scene.kinemime_photo.camera:  # Of its video's shots, it is the one that is shown.
        others = set(shots_of(context.scene, latest)) - {latest} if record(latest) else set()
        found = [pair for pair in found if pair[0] not in others] or found
    return min(found, key=lambda pair: (pair[1].armature != armature, pair[0] != active), default=None)


def shots_of(scene: Scene, camera: Object) -> list[Object]:
    """The cameras of all shots of this one's video, in their order."""
    video = record(camera).video
    found = [each for each in scene.objects if video and (kept := record(each)) and kept.video == video]
    return sorted(found, key=lambda each: record(each).shot)


def is_body(scene: Scene, armature: Object) -> bool:
    return any(person.armature == armature and person.is_body for _, person in people(scene))


def character(context: Context) -> Object | None:
    """The user's rig, which takes a body's pose."""
    scene = context.scene
    if (named := scene.kinemime_photo.character) and named.users_scene:
        return named
    bodies = [person.armature for _, person in people(scene) if person.is_body]
    rigs = [item for item in scene.objects if item.type == "ARMATURE" and item not in bodies and item.visible_get()]
    generated = [item for item in rigs if "rig_id" in item.data]  # Rigify leaves its metarig beside the rig.
    selected = [item for item in rigs if item.select_get() or item == selection.character(context)]
    return next((found[0] for found in (selected, rigs, generated) if len(found) == 1), None)


def chosen_model(scene: Scene) -> Model:
    return MODELS.get(scene.kinemime_photo.model, status.shelf.photo_default)


def register() -> None:
    Scene.kinemime_photo = PointerProperty(type=KINEMIME_PG_photo, description="The Photo panel's settings")
    Camera.kinemime_photo = PointerProperty(type=KINEMIME_PG_photo_camera, description="The photo that it lines up")


def unregister() -> None:
    del Camera.kinemime_photo, Scene.kinemime_photo
