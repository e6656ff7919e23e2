"""SAM 3D Body's result for one person."""

from dataclasses import dataclass

import numpy as np

from ...motion.rotations import Array
from .crop import Intrinsics
from .pose import EXPRESSION


@dataclass(frozen=True, eq=False)
class Estimate:
    """Points are in metres, in the camera's axes (x right, y down, z away), and without `translation`."""

    raw: Array  # The decoder's own numbers.
    parameters: Array
    identity: Array
    vertices: Array
    joints: Array
    joint_rotations: Array  # In the world, in MHR's axes.
    keypoints: Array
    pixels: Array  # Of the keypoints.
    translation: Array
    hand_boxes: Array  # Left and right: x0, y0, x1, y1 in pixels.
    hand_logits: Array
    correctives: Array  # Of the rest mesh, in MHR's axes and centimetres.
    box: tuple[float, ...]
    intrinsics: Intrinsics

    def arrays(self) -> dict[str, Array]:
        """Under upstream's names."""
        named = {
            "bbox": self.box,
            "focal_length": self.intrinsics.fx,
            "pred_vertices": self.vertices,
            "pred_joint_coords": self.joints,
            "pred_global_rots": self.joint_rotations,
            "pred_keypoints_3d": self.keypoints,
            "pred_keypoints_2d": self.pixels,
            "pred_cam_t": self.translation,
            "pred_pose_raw": self.raw[:266],
            "global_rot": self.parameters[3:6],
            "body_pose_params": np.pad(self.parameters[6:136], (0, 3)),
            "hand_pose_params": self.raw[339:447],
            "scale_params": self.raw[311:339],
            "shape_params": self.identity,
            "expr_params": self.raw[EXPRESSION],
            "mhr_model_params": self.parameters,
            "lhand_bbox": self.hand_boxes[0],
            "rhand_bbox": self.hand_boxes[1],
        }
        return {name: np.asarray(values, np.float32) for name, values in named.items()}
