"""Detects, clears, saves and loads the selected character's bone map."""

from dataclasses import replace

from bpy.types import Context, Operator

from .. import inputs
from ..retarget.roles import bone_map
from ..scene.files.paths import absolute
from ..scene.rigs import bone_maps, selection
from .base import NeedsArmature, describe
from .file_dialogs import OpensJson, SavesJson


class KINEMIME_OT_detect_map(NeedsArmature, Operator):
    """Find which bone plays which role, and keep the result on the armature for editing"""

    bl_idname = "kinemime.detect_map"
    bl_label = "Detect Bones"
    bl_options = {"UNDO"}

    def act(self, context: Context) -> None:
        from ..retarget.roles.find import NoHumanoidError
        from ..scene.rigs import lookup, mapping

        armature = selection.character(context)
        lookup.check_editable(armature)
        old = bone_maps.readable(armature)
        try:
            found = mapping.read(armature)[1]
        except NoHumanoidError as error:
            self.report({"WARNING"}, describe(error))
            found = old
        bone_maps.store(armature, replace(found, offsets=old.offsets, arm_spacing=old.arm_spacing))


class KINEMIME_OT_clear_map(NeedsArmature, Operator):
    """Forget this armature's bone map, so that its roles are found again each time"""

    bl_idname = "kinemime.clear_map"
    bl_label = "Clear Bone Map"
    bl_options = {"UNDO"}

    def act(self, context: Context) -> None:
        from ..scene.rigs import lookup

        armature = selection.character(context)
        lookup.check_editable(armature)
        bone_maps.store(armature, None)


class KINEMIME_OT_save_map(NeedsArmature, Operator, SavesJson):
    """Save the bone map as a file, for other characters with the same bones and for the command line"""

    bl_idname = "kinemime.save_map"
    bl_label = "Save Bone Map"

    def act(self, context: Context) -> None:
        from ..scene.files import links
        from ..scene.rigs import mapping

        with inputs.guarded(links.of_open_file()):
            armature = selection.character(context)
            bone_map.save(bone_maps.stored(armature) or mapping.read(armature)[1], absolute(self.filepath))


class KINEMIME_OT_load_map(NeedsArmature, Operator, OpensJson):
    """Load a bone map from a file, and keep it on the armature"""

    bl_idname = "kinemime.load_map"
    bl_label = "Load Bone Map"
    bl_options = {"UNDO"}

    def act(self, context: Context) -> None:
        from ..scene.rigs import lookup

        armature, loaded = selection.character(context), bone_map.load(absolute(self.filepath))
        lookup.check(armature, loaded)
        bone_maps.store(armature, loaded)
