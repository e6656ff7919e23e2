"""Writes an inventory in NVIDIA's own layout."""

import numpy as np
import yaml
from kinemime.tools import synthetic
from safetensors.numpy import save_file

SKELETONS = {"soma30": "SOMASkeleton30", "g1skel34": "G1Skeleton34", "smplx22": "SMPLXSkeleton22"}


def write_checkpoint(inventory, folder, prefix="denoiser.backbone.", **changes):
    folder.mkdir(parents=True)
    arrays = {tensor["name"]: synthetic.values_of(inventory, tensor) for tensor in inventory["tensors"]}
    for name in [name for name in arrays if name.startswith("stats.")]:
        _, group, kind = name.split(".")
        (folder / "stats" / "motion" / group).mkdir(parents=True, exist_ok=True)
        np.save(folder / "stats" / "motion" / group / f"{kind}.npy", arrays.pop(name).astype(np.float64))
    metadata = None if prefix else {"format": "pt"}  # As from v1.2 on.
    save_file({prefix + name: values for name, values in arrays.items()}, folder / "model.safetensors", metadata)

    size = {key.removeprefix("kimodo."): value for key, (_, value) in inventory["metadata"].items()}
    denoiser = {
        "ckpt_path": "${oc.select:checkpoint_dir}/model.safetensors",
        "motion_rep": {
            "_target_": changes.pop("motion_rep", "kimodo.motion_rep.KimodoMotionRep"),
            "fps": 30,
            "skeleton": {"_target_": f"kimodo.skeleton.{SKELETONS[size['skeleton']]}"},
        },
        "llm_shape": [1, size["text_embedding_width"]],
        "latent_dim": size["hidden_size"],
        "ff_size": size["feed_forward_size"],
        "num_layers": size["layers"],
        "num_heads": size["heads"],
        "num_text_tokens_override": size["num_text_tokens"],
    }
    (folder / "config.yaml").write_text(yaml.safe_dump({"num_base_steps": 1000, "denoiser": denoiser | changes}))
    return folder
