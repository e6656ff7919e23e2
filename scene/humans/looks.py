"""A human's materials, UVs and face shapes in Blender."""

import zlib

import bpy
import numpy as np
from bpy.types import Image, Material, Object

from ...bodies.human.data import Topology
from ...bodies.obj_file import TEXTURED, Palette, texture_ending
from ...motion.rotations import Array
from ..arrays import read_all
from ..rigs.mannequin import material

_CHECKSUM = "kinemime_checksum"  # On an image: that of the texture as the photo gave it.
_FLESH = ("Skin", "Lips", "Mouth")
_SCATTER = 0.004  # Metres that red light travels under the skin.


def materials(name: str, palette: Palette, metres: float, texture: bytes | None = None) -> list[Material]:
    """Each human has its own, so that recolouring one leaves the others. `metres` is the scene's unit."""
    image, made = texture and _new_image(name, texture), []
    for part, (colour, roughness) in palette.items():
        made.append(material(f"{name} {part}", colour, roughness))
        tree = made[-1].node_tree
        shader = next(node for node in tree.nodes if node.type == "BSDF_PRINCIPLED")
        if part in _FLESH:
            shader.inputs["Subsurface Weight"].default_value = 0.3
            shader.inputs["Subsurface Radius"].default_value = 1, 0.35, 0.2
            shader.inputs["Subsurface Scale"].default_value = _SCATTER / metres
        if image and part in TEXTURED:
            node = tree.nodes.active = tree.nodes.new("ShaderNodeTexImage")
            node.image, node.location = image, (-320, 300)
            tree.links.new(node.outputs["Color"], shader.inputs["Base Color"])
    return made


def _new_image(name: str, texture: bytes) -> Image:
    """It is packed into the file."""
    image = bpy.data.images.new(f"{name} Colours", 1, 1)
    image.pack(data=texture, data_len=len(texture))
    image.source, image.filepath_raw = "FILE", f"//{bpy.path.clean_name(name)}_texture{texture_ending(texture)}"
    image[_CHECKSUM] = str(zlib.crc32(texture))
    return image


def image_of(material: Material | None) -> Image | None:
    nodes = material.node_tree.nodes if material and material.node_tree else ()
    return next((node.image for node in nodes if node.type == "TEX_IMAGE" and node.image), None)


def packed_image(body: Object | None) -> Image | None:
    """The first that the mesh's materials show."""
    images = map(image_of, body.data.materials if body else ())
    return next((image for image in images if image and image.packed_file), None)


def replace_texture(body: Object, texture: bytes) -> None:
    """One that the user has painted on or swapped stays."""
    image = packed_image(body)
    if image and not image.is_dirty and image.get(_CHECKSUM) == str(zlib.crc32(image.packed_file.data)):
        image.pack(data=texture, data_len=len(texture))
        image.buffers_free()
        image[_CHECKSUM] = str(zlib.crc32(texture))


def finish(body: Object, topology: Topology, to_scene: Array) -> None:
    """Add the UVs, and ARKit's 52 shape keys."""
    mesh, faces = body.data, topology.faces
    is_corner = np.ones(faces.shape, bool)
    is_corner[:, 3] = faces[:, 2] != faces[:, 3]
    mesh.uv_layers.new().uv.foreach_set("vector", topology.uvs[is_corner].astype(np.float32).ravel())
    vertices, to_scene = read_all(body.shape_key_add(name="Basis").points, "co", 3), to_scene.astype(np.float32)
    for name, moves in topology.expressions.items():
        key = body.shape_key_add(name=name, from_mix=False)
        key.points.foreach_set("co", (vertices + moves @ to_scene).ravel())
        key.value = 0  # Blender 5 starts a new key at 1.
