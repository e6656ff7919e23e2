"""Finds the skeletons of a glTF clip that has no skin, and gives each a skin, so that Blender makes an armature."""

import math

from .gltf_files import Document, targets

FEWEST = 9  # Joints, for hips, two arms and two legs.
_PERSON = 15  # Animated nodes that are too many for one limb with a skirt or a tail beside it.


def add_skin(document: Document, joints: list[int]) -> None:
    skins = document.setdefault("skins", [])
    skins.append({"name": skins[0].get("name", "Armature") if skins else "Armature", "joints": joints})


def add_skins(document: Document) -> bool:
    """Return whether any was needed."""
    nodes = _Nodes(document)
    tops = [top for root in nodes.roots for top in nodes.skeletons(root)]
    for top in tops:
        add_skin(document, nodes.joints(top))
    for top in tops if len(tops) > 1 else ():
        nodes.set_apart(top)
    return bool(tops)


class _Nodes:
    def __init__(self, document: Document) -> None:
        self._document, self._nodes = document, document.get("nodes", [])
        self._parents = {child: node for node in range(len(self._nodes)) for child in self._children(node)}
        if len(self._parents) != sum(len(self._children(node)) for node in range(len(self._nodes))):
            raise ValueError("a node has two parents")
        self.roots = [node for node in range(len(self._nodes)) if node not in self._parents]
        self._skinned = {joint for skin in document.get("skins", ()) for joint in skin["joints"]}
        self._moved = {each.get("node") for each in targets(document) if each["path"] in ("rotation", "translation")}

    def skeletons(self, root: int) -> list[int]:
        """The node at which each skeleton below this one first forks."""
        while len(branches := [child for child in self._children(root) if self._children(child)]) == 1:
            root = branches[0]
        people = [branch for branch in branches if len(self._moved.intersection(self._tree(branch))) >= _PERSON]
        if len(people) > 1 and root not in self._moved:
            return [top for branch in people for top in self.skeletons(branch)]
        tree = set(self._tree(root))
        is_loose = len(tree & self._moved - self._skinned) > len(tree & self._skinned)
        return [root] if branches and is_loose and len(tree) >= FEWEST else []

    def joints(self, top: int) -> list[int]:
        """A bone cannot rest at a scale, so a scaled top is left to be the armature's object."""
        tree = self._tree(top)
        if self._is_scaled(top):
            tree = tree[1:]
        elif (above := self._parents.get(top)) in self._moved and above is not None and not self._is_scaled(above):
            tree.append(above)
        return [node for node in tree if "skin" not in self._nodes[node]]

    def set_apart(self, top: int) -> None:
        """Skins that hang from one node would become one armature, so put a node of its own above this one."""
        joints = self.joints(top)
        if top not in joints:
            return
        top = self._parents[top] if self._parents.get(top) in joints else top
        parent = self._parents.get(top)
        if parent is not None and self._children(parent) == [top]:
            return
        lists = [scene.get("nodes", []) for scene in self._document.get("scenes", ())]
        for siblings in lists if parent is None else [self._children(parent)]:
            siblings[:] = [len(self._nodes) if node == top else node for node in siblings]
        self._nodes.append({"name": self._nodes[top].get("name", "Armature"), "children": [top]})

    def _children(self, node: int) -> list[int]:
        children: list[int] = self._nodes[node].get("children", [])
        return children

    def _tree(self, top: int) -> list[int]:
        tree = [top]
        for node in tree:
            tree += self._children(node)
        return tree

    def _is_scaled(self, node: int) -> bool:
        entry = self._nodes[node]
        sizes = [math.hypot(*entry["matrix"][:3])] if "matrix" in entry else entry.get("scale", ())
        return any(abs(value - 1) > 1e-3 for value in sizes)
