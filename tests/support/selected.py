"""What the selected character shows."""

import bpy
import numpy as np
from kinemime.scene.actions import writer
from kinemime.scene.rigs import selection
from kinemime.scene.takes import take_list


def character():
    return selection.character(bpy.context)


def pose(frame):
    bpy.context.scene.frame_set(frame)
    return np.array([character().matrix_world @ bone.head for bone in character().pose.bones])


def origin():
    return writer.origin(take_list.active(bpy.context))
