"""Which objects Rig This Mesh and its markers concern. It needs no numpy."""

import json
from typing import Any

from bpy.types import Context, Object, Scene

from ..directions import objects
from ..rigs import selection

RIG_KEY = "kinemime_rig"  # On an armature that was made for a mesh, and on the object that holds a set of markers.
MARKER_KEY = "kinemime_joint"
_VERSION = 1


def is_bare(item: Object) -> bool:
    return item.type == "MESH" and selection.armature_of(item) is None and not objects.settings(item)


def selected_meshes(context: Context) -> list[Object]:
    """The active one is first."""
    layer = context.view_layer.objects
    found = [item for item in layer.selected if item and item.type == "MESH" and not objects.settings(item)]
    groups = [item for item in layer.selected if item and item.type == "EMPTY"]  # As importers make them.
    found += [item for group in groups for item in group.children_recursive if item.type == "MESH"]
    return sorted(dict.fromkeys(found), key=lambda item: item != layer.active)


def bare_selection(context: Context) -> list[Object]:
    """Empty if a character is selected too."""
    return [] if context.mode != "OBJECT" or selection.selected(context) else selected_meshes(context)


def meshes_of(armature: Object) -> list[Object]:
    """Those that it deforms or carries."""
    found = (item for scene in armature.users_scene for item in scene.objects if item.type == "MESH")
    return [
        item for item in dict.fromkeys(found) if selection.armature_of(item) == armature and not objects.settings(item)
    ]


def read(item: Object | None) -> dict[str, Any]:
    """Empty if it has no record. The property is open to editing, and the rig plays without it."""
    try:
        record = json.loads(item[RIG_KEY]) if item else {}
        is_generated = item and item.type == "ARMATURE" and "rig_id" in item.data  # Rigify copies the metarig's.
        return dict(record) if not is_generated and record["version"] == _VERSION and record["skeleton"] else {}
    except (ValueError, TypeError, KeyError):
        return {}


def write(item: Object, **record: Any) -> None:
    item[RIG_KEY] = json.dumps(record | {"version": _VERSION})


def marker_set(scene: Scene) -> Object | None:
    """The object that the markers hang from."""
    return next((item for item in scene.collection.objects if item.type == "EMPTY" and read(item)), None)


def is_metarig(armature: Object | None) -> bool:
    return read(armature).get("skeleton") == "rigify"
