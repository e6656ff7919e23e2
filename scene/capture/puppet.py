"""Shows live poses on a character. Nothing is keyed, and `borrowed.give_back` undoes it."""

import bpy
import numpy as np
from bpy.types import Object, PoseBone
from mathutils import Quaternion

from ...retarget.figure import HumanoidRig
from ...retarget.streaming import PoseChannels, PoseStream
from ..actions import shape_drivers
from ..actions.keying import nearest, rotation_name
from ..actions.shape_drivers import FACE, PREFIX
from ..rigs import armatures, borrowed, face_keys, lookup
from ..takes import add


class Puppet:
    """It keeps nothing of Blender's, which an undo would invalidate."""

    def __init__(self, armature: Object) -> None:
        rig, bone_map = lookup.target(armature)
        bones, found = armature.data.bones, face_keys.of(armature)
        inherits = {
            number: (bones[name].use_inherit_rotation, bones[name].use_local_location)
            for number, name in enumerate(rig.names)
        }
        figure, shaped = HumanoidRig(rig, bone_map.bones), frozenset(name for each in found for name in each.weights)
        self.stream = PoseStream(figure, bone_map, armatures.placement(armature)[1], inherits, shaped)
        self._shapes = [
            (key.id_data.session_uid, key.name, played, strength)
            for key, played, strength in found
            if not (shape_drivers.driver_of(key) or key.id_data.library)
        ]

    def show(self, armature: Object, pose: PoseChannels) -> None:
        bones = {bone.name: bone for bone in armature.pose.bones}
        if not borrowed.is_out(armature):
            borrowed.begin(armature)
            self._prepare(bones, pose)
        for name in pose.rotations.keys() & bones:
            _turn(bones[name], pose.rotations[name])
        for name in pose.locations.keys() & bones:
            borrowed.set_channel(bones[name], "location", pose.locations[name])
        if pose.face:
            self._show_face(armature, {name: float(curve[0]) for name, curve in pose.face.items()})
        armature.update_tag()

    def _prepare(self, bones: dict[str, PoseBone], pose: PoseChannels) -> None:
        """Set what a take holds with a single key: the switches, and whatever else could move the body."""
        figure, rig = self.stream.figure, self.stream.figure.rig
        keyed = {rig.index[name] for name in pose.rotations}
        still = add.still_bones(figure, {*keyed, *figure.body.values()}, keyed)
        for bone in filter(None, (bones.get(rig.names[number]) for number in still)):
            _turn(bone, [1, 0, 0, 0])
            borrowed.set_channel(bone, "location", (0, 0, 0))
        for bone in filter(None, (bones.get(rig.names[n]) for n in (keyed | still) & add.load_bearing(figure))):
            borrowed.set_channel(bone, "scale", (1, 1, 1))
        for name in self.stream.bone_map.switches.keys() & bones:
            for switch, value in self.stream.bone_map.switches[name].items():
                if switch in bones[name]:
                    borrowed.set_property(bones[name], switch, value)

    def _show_face(self, armature: Object, weights: dict[str, float]) -> None:
        if holder := shape_drivers.holder(armature):  # An earlier take has put drivers on some of the shape keys.
            for slider, value in {FACE: 1.0, **{PREFIX + name: weight for name, weight in weights.items()}}.items():
                if slider in holder:
                    borrowed.set_property(holder, slider, value)
        meshes = {keys.session_uid: keys.key_blocks for keys in bpy.data.shape_keys}
        for number, name, played, strength in self._shapes:
            if number in meshes and (key := meshes[number].get(name)):
                borrowed.set_shape(key, strength * sum(weights.get(each, 0) for each in played) / len(played))


def _turn(bone: PoseBone, quaternion: list[float]) -> None:
    name, turn = rotation_name(bone), Quaternion(quaternion)
    if bone.rotation_mode != "QUATERNION":
        turn = nearest(turn, np.array(getattr(bone, name)), bone.rotation_mode).tolist()
    borrowed.set_channel(bone, name, turn)
