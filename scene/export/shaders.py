"""Rewires materials into the plain form that Blender's exporters read. Only `headless` may use it."""

from collections.abc import Iterator

from bpy.types import Material, Node, NodeSocket, NodeTree

_SOURCES = ("TEX_IMAGE", "VERTEX_COLOR", "ATTRIBUTE", "RGB")


def simplify(material: Material, *, is_fbx: bool) -> bool:
    """Give it a Principled BSDF, with its images plugged straight in for FBX. Return whether it keeps its color."""
    tree = material.node_tree if material.use_nodes else None
    output = tree and (tree.get_output_node("EEVEE") or tree.get_output_node("CYCLES"))
    if not tree or not output:
        return True
    _shorten(tree)
    surface = output.inputs["Surface"]
    nodes = list(_upstream(surface))
    shader = next((node for node in nodes if node.type == "BSDF_PRINCIPLED"), None)
    is_lit = any(node.type.startswith("BSDF_") and node.type != "BSDF_TRANSPARENT" for node in nodes)
    if not nodes or not (is_fbx or is_lit):  # glTF has emission and unlit materials, and looks into groups.
        return True
    is_exact = bool(shader) or all(node.type != "GROUP" for node in nodes)
    if not shader or is_fbx:
        shader = shader or _principled(tree, nodes)
        tree.links.new(shader.outputs[0], surface)
    color = list(_upstream(shader.inputs["Base Color"]))
    is_exact &= all(node.type in _SOURCES or _is_held(node, is_fbx) for node in color)
    for socket in (shader.inputs[name] for name in ("Base Color", "Emission Color", "Alpha") if is_fbx):
        image = next((node for node in _upstream(socket) if node.type == "TEX_IMAGE"), None)
        if image and socket.links[0].from_node != image:
            tree.links.new(image.outputs["Alpha" if socket.name == "Alpha" else "Color"], socket)
    return is_exact


def _is_held(node: Node, is_fbx: bool) -> bool:
    """glTF can multiply an image by a color. Both formats can multiply it by vertex colors."""
    is_product = node.type in ("MIX", "MIX_RGB") and node.blend_type == "MULTIPLY"
    colors = (socket for socket in node.inputs if socket.enabled and socket.type == "RGBA")
    return is_product and (not is_fbx or all(each.is_linked or min(each.default_value) == 1 for each in colors))


def _shorten(tree: NodeTree) -> None:
    """Bypass reroutes and muted nodes, and type in the colors and values that come from nodes of their own."""
    for node in list(tree.nodes):
        if node.type == "REROUTE" or node.mute:
            for inner, outer in [(each.from_socket, each.to_socket) for each in node.internal_links]:
                for socket in [link.to_socket for link in outer.links if inner.is_linked]:
                    tree.links.new(inner.links[0].from_socket, socket)
    for link in list(tree.links):
        if link.from_node.type in ("RGB", "VALUE") and link.from_socket.type == link.to_socket.type:
            link.to_socket.default_value = link.from_socket.default_value
            tree.links.remove(link)


def _principled(tree: NodeTree, nodes: list[Node]) -> Node:
    """A matte one, with the color and normals of the first shader that has a color, or else with the first image."""
    shader = tree.nodes.new("ShaderNodeBsdfPrincipled")
    shader.inputs["Roughness"].default_value = 1
    old = next((node for node in nodes if node.type != "BSDF_TRANSPARENT" and "Color" in node.inputs), None)
    if old and old.outputs[0].type == "SHADER" and old.inputs["Color"].type == "RGBA":
        shader.inputs["Base Color"].default_value = old.inputs["Color"].default_value
        for name, new in (("Color", "Base Color"), ("Normal", "Normal")):
            for link in old.inputs[name].links if name in old.inputs else ():
                tree.links.new(link.from_socket, shader.inputs[new])
    elif image := next((node for node in nodes if node.type == "TEX_IMAGE"), None):
        tree.links.new(image.outputs["Color"], shader.inputs["Base Color"])
    return shader


def _upstream(socket: NodeSocket) -> Iterator[Node]:
    """The nodes that feed it, nearest first, as far as the images."""
    found = [link.from_node for link in socket.links]
    for node in found:
        yield node
        for link in (link for each in node.inputs if each.enabled and node.type != "TEX_IMAGE" for link in each.links):
            if link.from_node not in found:
                found.append(link.from_node)
