"""Time the human's sliders, and measure a take after them: python -m kinemime.tools.benchmark_sliders"""

import os
import time
from typing import Any

import bpy
import numpy as np

from .. import animate, body, generate, register
from ..motion.clip import Clip
from ..options import BODY
from ..scene.arrays import read_all
from ..scene.humans import stored
from ..scene.rigs import lookup, selection

_GOALS = {"height": 2.0, "sex": 1, "weight": 120, "age": 75, "muscle": 0.9}
_STEPS = 8


def drag(armature: Any) -> float:
    """Drag every slider to its goal. Return the median processor time of a step, in ms."""
    times = []
    for name, goal in _GOALS.items():
        for value in np.linspace(getattr(armature.kinemime_human, name), goal, _STEPS + 1)[1:]:
            started = time.process_time()
            setattr(armature.kinemime_human, name, value)
            bpy.context.view_layer.update()
            times.append(time.process_time() - started)
    return 1000 * float(np.median(times))


def feet(armature: Any, clip: Clip) -> str:
    bones, mesh, places, lowest = lookup.target(armature)[1].bones, stored.meshes_of(armature)[0], [], []
    for frame in range(1, clip.frames + 1):
        bpy.context.scene.frame_set(frame)
        roles = ("left.foot", "left.toe", "right.foot", "right.toe")
        places.append([armature.pose.bones[bones[role]].head.xy[:] for role in roles])
        shown = mesh.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
        lowest.append(1000 * read_all(shown.vertices, "co", 3)[:, 2].min())
    steps = np.linalg.norm(np.diff(places, axis=0), axis=-1)[clip.contacts[1:] & clip.contacts[:-1]]
    return f"slide {100 * clip.fps * steps.mean():.2f} cm/s, soles {min(lowest):.1f} to {max(lowest):.1f} mm"


def main() -> None:
    register()
    clip = generate("a person walks forward", seconds=3, seed=1, model="starter")
    for skeleton, takes in (*((each, 1) for each in BODY["skeleton"].choices), ("controls", 1), ("mixamo", 10)):
        bpy.ops.wm.read_homefile(use_empty=True)
        bpy.context.scene.render.fps = round(clip.fps)
        body(skeleton=skeleton.replace("controls", "rigify"), sex="female", height=1.55)
        if skeleton == "controls":
            bpy.ops.kinemime.rigify_human()
        armature = selection.character(bpy.context)
        for _ in range(takes):
            animate(armature, clip)
        print(f"{skeleton}, {takes} of the take: {drag(armature):.0f} ms, {feet(armature, clip)}", flush=True)
    os._exit(0)  # The bpy module can hang while Python shuts down.


if __name__ == "__main__":
    main()
