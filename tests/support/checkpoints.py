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


def small_minilm(folder):
    """In format 1, as the first release converted it."""
    vectors = ["norm.", *(f"layers.0.{name}." for name in ("norm1", "norm2"))]
    matrices = [f"layers.0.{name}." for name in ("self_attn.out_proj", "linear1", "linear2")]
    shapes = {"words": [4, 8], "positions": [512, 8]}
    shapes |= {"layers.0.self_attn.in_proj_weight": [24, 8], "layers.0.self_attn.in_proj_bias": [24]}
    shapes |= {f"{name}weight": [8] for name in vectors} | {f"{name}weight": [8, 8] for name in matrices}
    shapes |= {f"{name}bias": [8] for name in vectors + matrices}
    metadata = {f"kinemime.{key}": ["UINT32", 1] for key in ("format_version", "layers", "heads")}
    metadata["general.name"] = ["STRING", "small"]
    metadata["tokenizer.ggml.tokens"] = ["ARRAY:STRING", ["[UNK]", "[CLS]", "[SEP]", "a"]]
    tensors = [{"name": name, "shape": shape, "type": "F32"} for name, shape in shapes.items()]
    inventory = {"architecture": "kinemime-minilm", "seed": 0, "metadata": metadata, "tensors": tensors}
    return synthetic.write(inventory, folder / "minilm.gguf")
