"""The scene's character: the selected armature, or else the one that was selected or chosen last. It needs no numpy."""

from bpy.types import Context, Object, Scene

from ..directions import objects

HUMAN_KEY = "kinemime_human"  # On the mesh of a generated human.
_remembered: dict[int, int] = {}  # Session numbers, of a scene and of its character. They outlast a new name.


def character(context: Context) -> Object | None:
    return selected(context) or remembered(context.scene)


def selected(context: Context) -> Object | None:
    """The armature that the active object is, moves with or directs. Failing that, one of a selected object."""
    layer = context.view_layer.objects
    chosen = (getattr(context, "active_object", None) or layer.active, *layer.selected)
    moved = (found for item in chosen if item and (found := armature_of(item)))
    return objects.directed_by(objects.active(context)) or next(moved, None)


def armature_of(item: Object) -> Object | None:
    """Itself, or the armature that moves it."""
    found = item.find_armature() or item
    while found and found.type != "ARMATURE":
        found = found.parent
    return found


def armatures(scene: Scene) -> list[Object]:
    return [item for item in scene.objects if item.type == "ARMATURE"]


def remembered(scene: Scene) -> Object | None:
    """The file keeps a name, since a pointer would keep a deleted character in it."""
    if not (name := getattr(scene, "kinemime_character_name", "")):
        return None
    if (named := scene.objects.get(name)) and named.type == "ARMATURE":
        return named
    return next((item for item in armatures(scene) if item.session_uid == _remembered.get(scene.session_uid)), None)


def remember(scene: Scene, armature: Object | None) -> None:
    _remembered[scene.session_uid] = armature.session_uid if armature else 0
    if scene.kinemime_character_name != (name := armature.name if armature else "") and not scene.library:
        scene.kinemime_character_name = name


def choose(context: Context, armature: Object | None) -> None:
    """A selected character would win over this one, so the selection moves too."""
    if selected(context) not in (None, armature):
        objects.select_only(context, armature if armature in context.view_layer.objects[:] else None)
    remember(context.scene, armature)
