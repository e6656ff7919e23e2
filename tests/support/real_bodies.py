"""Real results of SAM 3D Body, as bodies. MHR's shapes are not at hand, so the correctives stand in for them."""

import json

import numpy as np
from kinemime.bodies.person import Camera
from kinemime.engine.mhr.model import Mhr, States
from kinemime.jobs.capture import bodies
from kinemime.motion.clip import Origin
from kinemime.motion.rotations import from_quaternions

CAMERA = Camera((1920, 890), 2535.266)


def real_bodies(shared):
    """Four people of one photo, before a camera at zero."""
    arrays = np.load(shared / "bodies" / "mhr-lod1.npz")
    joints = json.loads((shared / "spec" / "mhr-skeleton.json").read_bytes())["joints"]
    base, bind, faces = arrays["rest_vertices"], arrays["skin.inverse_bind"], arrays["mesh.faces"]
    mhr = Mhr(
        joint_names=tuple(joint["name"] for joint in joints),
        parents=arrays["skeleton.parents"],
        offsets=arrays["skeleton.offsets"],
        prerotations=from_quaternions(arrays["skeleton.prerotations"]),
        parameter_matrix=arrays["parameter.matrix"][:, :204].astype(float),
        base=base,
        identity_vectors=np.zeros((45, *base.shape), np.float32),
        inverse_bind=States(bind[:, :3], from_quaternions(bind[:, 3:7]), bind[:, 7]).matrices(),
        faces=faces,
        uvs=base[:, :2] / 200 + (0.5, 0),
        uv_faces=faces,
        **{f"skin_{part}": arrays[f"skin.{part}"] for part in ("vertices", "joints", "weights")},
        **dict.fromkeys(["expression_vectors", "sparse_indices", "sparse_weights"]),
        corrective_weight=None,
    )
    estimates = [dict(np.load(path)) for path in sorted((shared / "bodies" / "estimates").glob("*.npz"))]
    origin = Origin("sam3d-body")
    return [bodies.body(mhr, each, CAMERA, tuple(each["bbox"].tolist()), origin) for each in estimates]
