"""Writes weights into vertex groups. A group of the user's is never overwritten, and nor is one that they painted."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress

import numpy as np
from bpy.types import Object

from ...bodies.rigging.weights import LEVELS
from ...motion.rotations import Array

_KEY, _VERSION = "kinemime_weights", 1  # A checksum of each group that was written.
KEPT_ENDING = " (kept)"


def write(item: Object, names: Sequence[str], bones: Array, weights: Array, reserved: Collection[str]) -> list[str]:
    """`bones` and `weights` are [vertices, 4]. Return the groups that had a `reserved` name, and got another."""
    active = item.vertex_groups.active.name if item.vertex_groups.active else ""
    renamed = _make_room(item, reserved)
    held = np.flatnonzero(weights)
    vertices, levels = held // weights.shape[1], np.rint(weights.ravel()[held] * LEVELS).astype(np.int64)
    owners = bones.ravel()[held].astype(np.int64)
    groups = [item.vertex_groups.new(name=name) for name in names]  # Empty ones too: Mirror needs both sides.
    kinds = owners * (LEVELS + 1) + levels
    order = np.argsort(kinds, kind="stable")
    for alike in np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1) if len(order) else ():
        groups[owners[alike[0]]].add(vertices[alike].tolist(), levels[alike[0]] / LEVELS, "REPLACE")
    sums = np.bincount(owners, levels * (vertices + 1.0), len(names)) / LEVELS
    item[_KEY] = json.dumps({"version": _VERSION, "sums": dict(zip(names, sums.tolist(), strict=True))})
    item.vertex_groups.active_index = max(item.vertex_groups.find(active), 0)
    return renamed


def _make_room(item: Object, reserved: Collection[str]) -> list[str]:
    written: dict[str, float] = {}
    with suppress(ValueError, TypeError, KeyError):
        written = dict(json.loads(item[_KEY])["sums"])
    groups = list(item.vertex_groups)
    sums = [0.0] * len(groups)
    for number, vertex in enumerate(item.data.vertices if written and groups else (), 1):
        for each in vertex.groups:
            sums[each.group] += each.weight * number
    renamed = []
    for group, checksum in zip(groups, sums, strict=True):
        if written.get(group.name) == checksum:
            item.vertex_groups.remove(group)
        elif group.name in reserved:
            renamed.append(old := group.name)
            group.name = old + KEPT_ENDING
            _redirect(item, old, group.name)
    return renamed


def _redirect(item: Object, old: str, new: str) -> None:
    """Modifiers and shape keys refer to a group by its name."""
    keys = item.data.shape_keys.key_blocks if item.data.shape_keys else ()
    for user in (*item.modifiers, *keys):
        for name in (each.identifier for each in user.bl_rna.properties if "vertex_group" in each.identifier):
            if getattr(user, name) == old:
                setattr(user, name, new)
