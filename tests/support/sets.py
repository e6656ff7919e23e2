"""Simple things to stand on and to sit on."""

import bpy
import numpy as np

_SIDES = np.array([(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)])


def box(low, high):
    """Its triangles [12, 3, 3]."""
    corners = np.array([(x[0], y[1], z[2]) for x in (low, high) for y in (low, high) for z in (low, high)], float)
    return corners[np.concatenate([_SIDES[:, :3], _SIDES[:, [0, 2, 3]]])]


def add(name, *boxes):
    """An object of boxes in the scene, whose corners are given with Y up and the character facing +Z."""
    corners = np.concatenate([box(*each) for each in boxes]).reshape(-1, 3) @ [[1, 0, 0], [0, 0, 1], [0, -1, 0]]
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(corners.tolist(), [], np.arange(len(corners)).reshape(-1, 3).tolist())
    bpy.context.scene.collection.objects.link(item := bpy.data.objects.new(name, mesh))
    bpy.context.view_layer.update()
    return item
