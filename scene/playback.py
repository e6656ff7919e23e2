"""On which frames an armature moves, as Blender plays it."""

from bpy.types import Object


def is_animated(armature: Object) -> bool:
    animation = armature.animation_data
    if animation and (animation.action or any(track.strips for track in animation.nla_tracks)):
        return True
    constraints = (each for bone in armature.pose.bones for each in bone.constraints)
    return any(getattr(each, "target", None) not in (None, armature) for each in constraints)
