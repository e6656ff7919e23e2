"""Rig This Mesh, and the markers by which its joints are placed by hand."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar

from bpy.props import BoolProperty, EnumProperty
from bpy.types import Context, Event, Object, Operator

from ..errors import KinemimeError
from ..options import RIGGING
from ..progress import Job
from ..scene.directions import objects
from ..scene.properties import status
from ..scene.rigging import choosing
from ..scene.rigs import selection
from .base import ONCE, JobOperator, QuickOperator, Result, conclude, given, requires
from .photo.base import hand_over

if TYPE_CHECKING:
    from ..bodies.rigging.weights import SkinWeights
    from ..workflows.rig_objects import RigFirst

T = TypeVar("T")


class RigsFirst:
    """For an operator that animates the character: a selected bare mesh is rigged, and takes the character's place."""

    def __init__(self, context: Context, is_wanted: bool = True, named: Object | None = None) -> None:
        self._first: RigFirst | None = None
        if is_wanted and (selected := [named] if named else choosing.bare_selection(context)):
            from ..workflows.rig_objects import RigFirst

            self._first = RigFirst(selected, _from_panel(context))

    @property
    def is_pending(self) -> bool:
        """Whether there is a mesh that may be a humanoid. Once the job has begun, whether it is one."""
        return bool(self._first and self._first.workflow)

    def before(self, job: Job[T]) -> Job[T]:
        if self._first:
            yield from self._first.run()
        return (yield from job)

    def finish(self, context: Context, to: Any, *, is_needed: bool = False) -> tuple[list[str], list[str]]:
        """Rig, turn the `ToCharacter` to the rig, and return notes and warnings. `is_needed` refuses to go without."""
        if self._first and (armature := self._first.apply()):
            _choose(context, armature)
            to.turn_to(armature)
        notes, warnings = (self._first.notes, self._first.warnings) if self._first else ([], [])
        if is_needed and not to.character.armature():
            raise KinemimeError(next(iter(notes + warnings), "That mesh is no humanoid. Select a character."))
        return notes, warnings


def _from_panel(context: Context) -> dict[str, Any]:
    return {"skeleton": context.scene.kinemime.skeleton, "no_fingers": not context.scene.kinemime.fingers}


def _choose(context: Context, armature: Object) -> None:
    if context.mode in ("OBJECT", "POSE"):
        objects.select_only(context, armature)
    selection.remember(context.scene, armature)


def _is_free(context: Context) -> bool:
    return context.mode in ("OBJECT", "POSE") and "motion" not in status.running


def _meshes(context: Context) -> list[Object]:
    """The selected ones, or else those of the selected character."""
    armature = selection.selected(context)
    return choosing.selected_meshes(context) or (choosing.meshes_of(armature) if armature else [])


def _markers(context: Context) -> Object:
    holder = choosing.marker_set(context.scene)
    assert holder
    return holder


_can_rig = requires(
    "Select a mesh in Object Mode, and bind or remove any markers",
    lambda context: _is_free(context) and _meshes(context) and not choosing.marker_set(context.scene),
)
_has_markers = requires(
    "There are no markers. Use Adjust Joints", lambda context: _is_free(context) and choosing.marker_set(context.scene)
)


class KINEMIME_OT_rig(JobOperator, Operator):
    """Give the selected humanoid mesh a skeleton and weights, along with the clothes and hair that touch it"""

    bl_idname = "kinemime.rig"
    bl_label = "Rig This Mesh"
    bl_options = {"UNDO"}
    board = "rig"
    poll = _can_rig

    # What is left unset comes from the panel.
    skeleton: EnumProperty(
        options=ONCE,
        description=RIGGING["skeleton"].help,
        items=[(name, name.title(), "") for name in RIGGING["skeleton"].choices],
    )
    no_fingers: BoolProperty(options=ONCE, description=RIGGING["no_fingers"].help)
    again: BoolProperty(options=ONCE, description=RIGGING["again"].help)

    def start(self, context: Context) -> Job[SkinWeights]:
        from ..scene.rigging import gathering
        from ..workflows.rig_objects import RigObjects

        values = _from_panel(context) | given(self)
        self._workflow = RigObjects(gathering.around(_meshes(context)), values)
        return self._workflow.run()

    def finish(self, context: Context, skin: SkinWeights) -> None:
        rigged = self._workflow.rigging.apply(skin)
        _choose(context, rigged.armature)
        self.tell_all([rigged.summary], rigged.warnings)


class KINEMIME_OT_rig_again(Operator):
    """Give the selected character a new skeleton and new weights, in place of those that it has"""

    bl_idname = "kinemime.rig_again"
    bl_label = "Rig Again"
    bl_options = {"INTERNAL"}
    poll = _can_rig

    def invoke(self, context: Context, event: Event) -> Result:
        return context.window_manager.invoke_props_dialog(self, width=320)

    def draw(self, context: Context) -> None:
        self.layout.label(text="The takes stay with the old armature.", icon="INFO")
        self.layout.prop(context.scene.kinemime, "skeleton")
        self.layout.prop(context.scene.kinemime, "fingers")

    def execute(self, context: Context) -> Result:
        return hand_over(self, "rig", again=True)


class KINEMIME_OT_show_joints(QuickOperator, Operator):
    """Show the joints as markers, to drag into place and then bind"""

    bl_idname = "kinemime.show_joints"
    bl_label = "Adjust Joints"
    bl_options = {"UNDO"}
    poll = _can_rig

    def act(self, context: Context) -> None:
        from ..bodies.rigging.joints.plain import plain_joints
        from ..scene.rigging import building, gathering, markers
        from ..scene.rigging.rigging import Rigging

        meshes, armature = gathering.around(_meshes(context)), selection.selected(context)
        record = choosing.read(armature)
        if armature and not (joints := record and building.joints_of(armature)):
            raise KinemimeError(f'The bones of "{armature.name}" are not as Rig This Mesh makes them. Use Rig Again.')
        if armature:  # Props on its bones stay as they are.
            meshes = [item for item in meshes if item.find_armature() == armature]
        else:
            joints = plain_joints(Rigging(meshes).vertices)
        assert joints
        objects.select_only(context, None)
        markers.show(context.scene, joints, meshes, record.get("skeleton", context.scene.kinemime.skeleton), armature)
        status.messages["rig"].clear()


class KINEMIME_OT_mirror_joints(QuickOperator, Operator):
    """Copy the selected markers to the other side. With none selected, copy those that were moved"""

    bl_idname = "kinemime.mirror_joints"
    bl_label = "Mirror"
    bl_options = {"UNDO"}
    poll = _has_markers

    def act(self, context: Context) -> None:
        from ..scene.rigging import markers

        if not (count := markers.mirror(_markers(context))):
            raise KinemimeError("There is nothing to mirror. Select markers of an arm or a leg.")
        conclude(self, f"Mirrored {count} marker{'s' * (count > 1)}.", board="rig")


class KINEMIME_OT_bind_joints(JobOperator, Operator):
    """Put the bones where the markers are, and work out the weights anew"""

    bl_idname = "kinemime.bind_joints"
    bl_label = "Bind"
    bl_options = {"UNDO"}
    board = "rig"
    poll = _has_markers

    def start(self, context: Context) -> Job[SkinWeights]:
        from ..scene.rigging import markers
        from ..workflows.rig_objects import RigObjects

        holder = _markers(context)
        values = {"skeleton": choosing.read(holder)["skeleton"], "again": bool(holder.parent)}
        self._workflow = RigObjects(markers.meshes(holder), values, markers.joints(holder))
        return self._workflow.run()

    def finish(self, context: Context, skin: SkinWeights) -> None:
        from ..scene.rigging import markers

        if not (holder := choosing.marker_set(context.scene)):
            raise KinemimeError("The markers were removed meanwhile, so nothing was bound.")
        rigged = self._workflow.rigging.apply(skin, holder.parent)
        markers.remove(holder)
        _choose(context, rigged.armature)
        animation: Any = rigged.armature.animation_data
        if animation and (animation.action or animation.nla_tracks):
            rigged.warnings.append(
                "The takes still play, but were made for the old joints. If feet slide, use Run Again."
            )
        self.tell_all([rigged.summary], rigged.warnings)


class KINEMIME_OT_remove_joints(QuickOperator, Operator):
    """Remove the markers, and leave the mesh and its bones as they were"""

    bl_idname = "kinemime.remove_joints"
    bl_label = "Cancel"
    bl_options = {"UNDO"}
    poll = _has_markers

    def act(self, context: Context) -> None:
        from ..scene.rigging import markers

        markers.remove(_markers(context))
        status.messages["rig"].clear()
