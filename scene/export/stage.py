"""A floor, light and camera for the mannequin, so that its .blend file opens and renders well."""

import bpy
import numpy as np
from bpy.types import Collection, Object, Scene
from mathutils import Matrix

from ...bodies.preview import camera
from ...motion.clip import Clip
from ..rigs.mannequin import TO_BLENDER, figure, material

_BACKDROP = (0.23, 0.32, 0.42)


def add(scene: Scene, armature: Object, clip: Clip) -> None:
    stage = bpy.data.collections.new("Stage")
    scene.collection.children.link(stage)
    view = camera.follow(clip, figure(clip.skeleton))
    axes = Matrix((TO_BLENDER @ view.axes).tolist())
    stage.objects.link(_floor())
    light(scene, stage, "Backdrop", _BACKDROP, axes.to_euler().z).data.color = 1.0, 0.92, 0.8
    stage.objects.link(item := _camera(view, armature, clip))
    scene.camera, item.rotation_euler = item, axes.to_euler()

    for area in (area for screen in bpy.data.screens for area in screen.areas if area.type == "VIEW_3D"):
        region = area.spaces.active.region_3d
        region.view_location = TO_BLENDER @ clip.root_positions[0]
        region.view_rotation, region.view_distance = axes.to_quaternion(), 5


def _floor() -> Object:
    mesh = bpy.data.meshes.new("Floor")
    mesh.from_pydata([(-200, -200, 0), (200, -200, 0), (200, 200, 0), (-200, 200, 0)], [], [(0, 1, 2, 3)])
    mesh.materials.append(tiles := material("Floor", _BACKDROP, 0.9))
    nodes, links = tiles.node_tree.nodes, tiles.node_tree.links
    shader = next(node for node in nodes if node.type == "BSDF_PRINCIPLED")
    checker = nodes.new("ShaderNodeTexChecker")
    checker.location = (-250, 300)
    checker.inputs["Color1"].default_value = (*_BACKDROP, 1)
    checker.inputs["Color2"].default_value = (*(0.88 * value for value in _BACKDROP), 1)
    checker.inputs["Scale"].default_value = 400  # Squares of one metre.
    links.new(checker.outputs["Color"], shader.inputs["Base Color"])
    floor = bpy.data.objects.new("Floor", mesh)
    floor.hide_select, floor.display_type = True, "BOUNDS"  # The viewport keeps its grid.
    return floor


def light(scene: Scene, collection: Collection, sky: str, color: tuple[float, ...], heading: float = 0) -> Object:
    """Add a world named `sky`, and return a sun that shines from above the left of a camera with that heading."""
    sun = bpy.data.objects.new("Sun", bpy.data.lights.new("Sun", "SUN"))
    sun.data.energy, sun.data.angle, sun.location.z, sun.rotation_euler = 3.0, 0.15, 4, (0.85, 0, heading - 0.7)
    collection.objects.link(sun)
    scene.world = bpy.data.worlds.new(sky)
    scene.world.color, scene.view_settings.view_transform = color, "Standard"
    if scene.world.node_tree:
        scene.world.node_tree.nodes["Background"].inputs["Color"].default_value = (*color, 1)
    return sun


def _camera(view: camera.FollowCamera, armature: Object, clip: Clip) -> Object:
    item = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    item.data.sensor_fit, item.data.lens = "VERTICAL", camera.FOCAL * item.data.sensor_height
    place = view.positions.mean(0)
    if np.ptp(clip.root_positions[:, [0, 2]], axis=0).max() > 1.0:
        # A constraint, unlike keys, adds no action and goes on working with the next take.
        follow = item.constraints.new("COPY_LOCATION")
        follow.target, follow.subtarget = armature, armature.data.bones[0].name
        follow.use_z, follow.use_offset = False, True
        place -= clip.root_positions.mean(0) * [1, 0, 1]
    item.location = TO_BLENDER @ place
    return item
