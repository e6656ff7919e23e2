"""Merges additions, gains and activations into the operation before them, which saves a trip to memory.

A step rounds the same wherever it runs, so fusion never changes a result.
"""

from collections import Counter

from .recording import GraphNode

_MOST_STEPS = 6  # As in native/src/kernels.h.


def fuse(result: GraphNode) -> list[GraphNode]:
    """Rewrite the nodes that the result needs, and return them in an order in which they can run."""
    nodes = _needed(result)
    readers = Counter(each for node in nodes for each in node.inputs)
    for node in nodes:
        if node.operation != "steps":
            continue
        for before, *others in (node.inputs, node.inputs[::-1]):  # Addition and multiplication are commutative.
            has_room = before.operation in ("linear", "steps") and len(before.steps) < _MOST_STEPS
            if has_room and readers[before] == 1 and before.shape == node.shape:
                node.operation, node.settings = before.operation, before.settings
                node.inputs, node.steps = (*before.inputs, *others), before.steps + node.steps
                break
    return _needed(result)


def _needed(result: GraphNode) -> list[GraphNode]:
    found, waiting = set[GraphNode](), [result]
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += node.inputs
    return sorted(found, key=lambda node: node.number)
