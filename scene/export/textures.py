"""Gets a character's textures to the exporters, which read them from files."""

from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

import bpy
import numpy as np
from bpy.types import Image, Material, Node, NodeTree

from ...motion.names import distinct, listed
from . import shaders

_PROCEDURAL = ("BRICK", "CHECKER", "GABOR", "GRADIENT", "MAGIC", "NOISE", "VORONOI", "WAVE", "WHITE_NOISE")
_CHANGED = "The file cannot hold the nodes that mix or adjust the colors of {}. Bake them to images."


def save_painted(blend: Path) -> None:
    """A copy of the open file lacks what was painted and not saved, so put that beside it."""
    for image in (image for image in bpy.data.images if image.is_dirty and image.type in ("IMAGE", "UV_TEST")):
        width, height = image.size
        image.pixels.foreach_get((pixels := np.empty((height, width, image.channels), np.float32)).ravel())
        number = len(list(blend.parent.glob("painted-*")))
        np.savez(blend.with_name(f"painted-{number}"), name=image.name_full, pixels=pixels, is_float=image.is_float)


def load_painted(blend: Path) -> None:
    """Put the painted pixels back, once that copy is open."""
    images = {image.name_full: image for image in bpy.data.images}
    for file in blend.parent.glob("painted-*"):
        with np.load(file) as saved:
            old, pixels, is_float = images.get(str(saved["name"])), saved["pixels"], bool(saved["is_float"])
        if old and old.source != "TILED" and pixels.shape[2] == 4:
            name, (height, width, _) = old.name, pixels.shape
            image = bpy.data.images.new("Painted", width, height, alpha=True, float_buffer=is_float)
            if not is_float or old.colorspace_settings.is_data:  # Other floats are linear by now.
                image.colorspace_settings.name = old.colorspace_settings.name
            image.pixels.foreach_set(pixels.ravel())
            old.user_remap(image)
            bpy.data.images.remove(old)
            image.name = name
            image.pack()


def prepare(materials: list[Material], *, is_fbx: bool) -> list[str]:
    """Get the materials and their textures ready. Return warnings for what cannot be exported."""
    nodes = {material.name: list(_nodes(material.node_tree)) for material in materials}
    procedural = [name for name in nodes if any(node.type.removeprefix("TEX_") in _PROCEDURAL for node in nodes[name])]
    images = {node.image for each in nodes.values() for node in each if node.type == "TEX_IMAGE" and node.image}
    changed = [each.name for each in materials if not shaders.simplify(each, is_fbx=is_fbx)]
    lost = [image for image in images if not _make_ready(image)]
    _name_apart(sorted(images - {*lost}, key=lambda image: image.name_full))
    missing = sorted({PureWindowsPath(image.filepath).name or image.name for image in lost})
    return [
        text.format(listed(names))
        for names, text in (
            (procedural, "GLB and FBX cannot hold the procedural textures of {}. Bake them to images."),
            ([name for name in changed if name not in procedural], _CHANGED),
            (missing, "The export lacks the missing textures {}. Put them where the character's file looks for them."),
            ([each.name for each in images if each.source == "TILED"], "GLB and FBX cannot hold the UDIM tiles of {}."),
        )
        if names
    ]


def _make_ready(image: Image) -> bool:
    if image.source == "GENERATED":
        image.pixels[0] = image.pixels[0]  # Blender packs only one that has been painted on.
        image.pack()
    if image.packed_file and not Path(image.filepath).suffix:
        ending = ".jpg" if image.file_format == "JPEG" else ".exr" if image.file_format == "OPEN_EXR" else ".png"
        image.filepath_raw = f"//{bpy.path.clean_name(image.name.removesuffix(ending))}{ending}"
    path = Path(bpy.path.abspath(image.filepath, library=image.library))
    return bool(image.packed_file or image.source != "FILE" or path.is_file())


def _name_apart(images: list[Image]) -> None:
    """FBX keeps only a texture's file name, so two "color.png" from different folders would become one."""
    files = {image: PureWindowsPath(image.filepath) for image in images if image.source == "FILE"}
    for (image, file), stem in zip(files.items(), distinct((f.stem.lower() for f in files.values()), 200), strict=True):
        if stem != file.stem.lower():
            if not image.packed_file:
                image.pack()
            image.filepath_raw = f"//{stem}{file.suffix}"


def _nodes(tree: NodeTree | None) -> Iterator[Node]:
    """The nodes whose output is used, in groups too."""
    for node in {link.from_node for link in tree.links} if tree else ():
        yield node
        yield from _nodes(getattr(node, "node_tree", None))
