"""Small SAM 3D Body models that have MHR's skeleton, so that their results are humanoids."""

import json
from pathlib import Path

import numpy as np
from kinemime.tools import synthetic, synthetic_body
from scipy.spatial.transform import Rotation

JOINTS = Path(__file__).parents[1] / "data" / "mhr-joints.json"


def tiny_humanoid(folder):
    """Its weights are noise, and its mesh is a cloud of vertices around the joints."""
    joints = json.loads(JOINTS.read_bytes())["joints"]
    parents, offsets, prerotations = ([joint[key] for joint in joints] for key in ("parent", "offset", "prerotation"))
    places, turns = np.array(offsets), list(map(Rotation.from_quat, prerotations))
    for joint, parent in enumerate(parents[1:], 1):
        places[joint], turns[joint] = places[parent] + turns[parent].apply(places[joint]), turns[parent] * turns[joint]
    matrix = np.zeros((len(joints), 7, 249))
    for row, joint in zip(matrix, joints, strict=True):
        for channel, parameter, factor in joint["drives"]:
            row[channel, parameter] = factor
    nearest, back = np.arange(synthetic_body.TINY.vertices) % (len(joints) - 1) + 1, Rotation.concatenate(turns).inv()
    values = {
        "skeleton.parents": parents,
        "skeleton.offsets": offsets,
        "skeleton.prerotations": prerotations,
        "parameter.matrix": matrix,
        "identity.base": places[nearest] + np.random.default_rng(0).normal(0, 1, (len(nearest), 3)),
        "skin.inverse_bind": np.column_stack([back.apply(-places), back.as_quat(), np.ones(len(joints))]),
        "skin.joints": np.column_stack([nearest, np.maximum(parents, 1)[nearest]]),
    }
    *_, rig = (inventories := synthetic_body.inventories()).values()
    rig["metadata"]["sam3d.joint_names"] = ["STRING", ",".join(joint["name"] for joint in joints)]
    for tensor in rig["tensors"]:
        if tensor["name"] in values:
            tensor["values"] = values[tensor["name"]]
    for name, inventory in inventories.items():
        synthetic.write(inventory, folder / name)
    return folder


def tiny_reference(shared, folder):
    """That of the references, with 901 of MHR's real vertices."""
    folder.mkdir(parents=True, exist_ok=True)
    for part in ("backbone", "branch", "mhr"):
        inventory = synthetic.read_inventory(shared / "reference" / "body" / f"tiny-{part}.json")
        synthetic.write(inventory, folder / f"{part}.gguf")
    return folder
