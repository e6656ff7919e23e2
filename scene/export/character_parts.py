"""What belongs to a character: its meshes, props and further armatures, and the bones that matter."""

import re
from collections.abc import Iterator
from itertools import pairwise

import bpy
from bpy.types import ID, Constraint, FCurve, Modifier, NodeTree, Object

from ...motion.names import listed
from ...retarget.rig import Rig
from ...retarget.roles.detect import is_rigify
from ..actions import holds

Joint = tuple[Object, str]  # An armature, and the name of one of its bones.
_WRITTEN = ("MESH", "CURVE", "SURFACE", "FONT", "META", "EMPTY")
_SHOWN = (*_WRITTEN, "CURVES", "GPENCIL", "GREASEPENCIL", "POINTCLOUD")
_FASTENINGS = ("CHILD_OF", "COPY_TRANSFORMS", "COPY_LOCATION", "ARMATURE")
_DEFORMERS = ("HOOK", "LATTICE", "CURVE")
_HELPER_PREFIXES = ("ORG-", "MCH-", "VIS_")


def gather(armature: Object) -> tuple[list[Object], list[Object]]:
    """The armatures, this one first, and the visible things that they move. Blender evaluates them all from now on."""
    if bpy.context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    armatures, parts = _find(armature)
    if instancers := [item for item in parts if item.instance_type != "NONE"]:
        for item in bpy.context.view_layer.objects:
            item.hide_select = False
            item.select_set(item in instancers)
        bpy.ops.object.duplicates_make_real(use_base_parent=True)
        armatures, parts = _find(armature)
    for item in parts:
        item.show_only_shape_key = False
        for each in _skin_modifiers(item):  # One that is off in the viewport only saves time there.
            each.show_viewport = each.show_render = True
        if any(each.type == "NODES" and each.show_viewport for each in item.modifiers):
            item.modifiers.new("Realize Instances", "NODES").node_group = _realizer()
    return armatures, [item for item in parts if item.type in _WRITTEN]


def _realizer() -> NodeTree:
    tree = bpy.data.node_groups.new("Realize Instances", "GeometryNodeTree")
    for side in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    nodes = [tree.nodes.new(kind) for kind in ("NodeGroupInput", "GeometryNodeRealizeInstances", "NodeGroupOutput")]
    for before, after in pairwise(nodes):
        tree.links.new(before.outputs[0], after.inputs[0])
    return tree


def left_out(armature: Object, *, is_imported: bool) -> list[str]:
    """Warnings of what Blender shows and no export can. In an imported file, all else was meant to go along too."""
    armatures, parts = _find(armature)
    strands = [item for item in parts if item.type not in _WRITTEN or item.particle_systems]
    apart = [item for item in bpy.context.scene.objects if is_imported and item.type == "MESH" and item not in parts]
    owners = {item: (item, item.data, getattr(item.data, "shape_keys", None)) for item in (*armatures, *parts)}
    scripted = [item for item in owners if scripted_drivers(*owners[item])]
    return [
        text.format(listed([item.name for item in items]))
        for items, text in (
            (strands, "GLB and FBX cannot hold the hair, particles or strokes of {}. Convert them to a mesh."),
            (apart, "The export leaves out {}, which the armature does not move. Parent to it what belongs."),
            (scripted, "The drivers of {} that need Python do not run in an export. Bake them to keys first."),
        )
        if items
    ]


def scripted_drivers(*owners: ID | None) -> list[FCurve]:
    """The live drivers that need Python."""
    curves = (curve for owner in owners if owner and owner.animation_data for curve in owner.animation_data.drivers)
    return [c for c in curves if c.driver.type == "SCRIPTED" and not (c.mute or c.driver.is_simple_expression)]


def _find(armature: Object) -> tuple[list[Object], list[Object]]:
    scene, found = bpy.context.scene, [armature]
    ties = {item: {*_holders(item)} for item in scene.objects}
    shown = {item for item in ties if item.type in _SHOWN and item.visible_get() and not item.hide_render}
    for holder in found:
        found += [item for item in ties if holder in ties[item] and item not in found]
        found += [item for item in skins(holder) if holder in shown and item not in found]
    armatures = [item for item in found if item.type == "ARMATURE"]
    for item in armatures:
        if item.name not in scene.collection.objects:  # Its own collection may be hidden.
            scene.collection.objects.link(item)
        item.hide_viewport = False
    bpy.context.view_layer.update()
    return armatures, [item for item in found if item in shown]


def skins(item: Object) -> list[Object]:
    """The armatures that deform it, or its cage."""
    return _own_skins(cage(item) or item)


def _own_skins(item: Object) -> list[Object]:
    found = [each.object for each in _skin_modifiers(item)]
    return [*found, item.parent] if item.parent and item.parent_type == "ARMATURE" else found


def _skin_modifiers(item: Object) -> list[Modifier]:
    return [m for m in item.modifiers if m.type == "ARMATURE" and m.object and (m.show_viewport or m.show_render)]


def cage(item: Object) -> Object | None:
    """The skinned mesh that one without weights of its own is bound to."""
    bound = (each for each in item.modifiers if each.type in ("SURFACE_DEFORM", "MESH_DEFORM") and each.is_bound)
    cages = (each.target if each.type == "SURFACE_DEFORM" else each.object for each in bound)
    return None if _own_skins(item) else next((each for each in cages if each and _own_skins(each)), None)


def carrier(item: Object, bone: str = "") -> Joint | None:
    """The bone of another armature that an object, or its topmost `bone`, hangs from, directly or not."""
    line = [item]
    for link in line:
        constraints = [*(item.pose.bones[bone].constraints if bone and link == item else ()), *link.constraints]
        holds = [*_targets(constraints), (link.parent, link.parent_bone * (link.parent_type == "BONE"))]
        for holder, name in holds:
            if holder and holder not in line:
                if holder.type == "ARMATURE" and name in holder.data.bones:
                    return holder, name
                line.append(holder)
    return None


def is_loose(item: Object) -> bool:
    """Whether it is a prop that may move otherwise than the bone that carries it."""
    if item.type == "ARMATURE" or skins(item):
        return False
    return bool(item.animation_data or item.constraints or rides_skin(item) or (item.parent and is_loose(item.parent)))


def rides_skin(item: Object) -> bool:
    """Whether it follows vertices of a mesh, as a button does."""
    groups = (name for target, name in _targets(list(item.constraints)) if target and target.type == "MESH")
    return item.parent_type.startswith("VERTEX") or any(groups)


def is_control_rig(rig: Rig) -> bool:
    """Whether helper bones move the body. A few constraints, as on a toe or the eyes, do not make it so."""
    driven = [bone for bone, links in rig.links.items() if any(link.target in rig.controls for link in links)]
    return is_rigify(rig) or len({*driven} - rig.controls) >= 8


def sockets(armature: Object, rig: Rig, others: list[Object]) -> set[int]:
    """The bones that deform nothing and are not helpers either. `others` are the character's other objects."""
    found = [carrier(item) for item in others]
    found += [carrier(item, bone.name) for item in others if item.pose for bone in item.pose.bones if not bone.parent]
    kept = {rig.index[joint[1]] for joint in found if joint and joint[0] == armature}
    used = {bone for links in rig.links.values() for link in links for bone in (link.target, link.pole)}
    used |= {rig.index[bone.name] for bone in armature.pose.bones if bone.custom_shape}
    used |= {bone for bone, name in enumerate(rig.names) if name.startswith(_HELPER_PREFIXES)}
    for bone in rig.controls:
        family = {bone, *rig.below(bone)}
        if (family <= rig.controls and not family & used) or re.search("socket|attach", rig.names[bone], re.IGNORECASE):
            kept.add(bone)
    return kept


def _holders(item: Object) -> list[Object]:
    tops = [bone for bone in item.pose.bones if not bone.parent] if item.pose else []
    constraints = [each for owner in (item, *tops) for each in owner.constraints]
    deformers = [each.object for each in item.modifiers if each.type in _DEFORMERS and each.show_viewport]
    return [
        item.parent,
        *skins(item),
        *deformers,
        *holds.movers(item),
        *(target for target, _ in _targets(constraints)),
    ]


def _targets(constraints: list[Constraint]) -> Iterator[Joint]:
    for constraint in constraints:
        if holds.is_grip(getattr(constraint, "target", None)):  # Such a prop hangs from no one bone.
            continue
        if constraint.type in _FASTENINGS and constraint.enabled and constraint.influence:
            yield from ((each.target, each.subtarget) for each in getattr(constraint, "targets", [constraint]))
