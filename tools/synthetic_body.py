"""SAM 3D Body's three files with seeded noise for weights, and a made-up skeleton, for tests and benchmarks."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..engine.sam3d.loading import BACKBONE, BRANCH, RIG
from ..files import written_whole
from ..models.catalogue import SAM3D_BODY
from . import synthetic
from .synthetic import Json

_JOINTS = 127


@dataclass(frozen=True)
class Sizes:
    width: int
    blocks: int
    decoder_width: int
    layers: int
    heads: int
    vertices: int
    keypoint_vertices: int
    correctives: int


TINY, FULL = Sizes(64, 2, 32, 2, 1, 200, 20, 100), Sizes(1280, 32, 1024, 6, 8, 18_439, 500, 3000)


class _Tensors(list[Json]):
    def noise(self, name: str, *shape: int, **spread: float) -> None:
        self.append({"name": name, "shape": list(shape), "type": "F32", **spread})

    def given(self, name: str, values: Any) -> None:
        values = np.asarray(values)
        kind = "I32" if values.dtype.kind == "i" else "F32"
        self.append({"name": name, "shape": list(values.shape), "type": kind, "values": values})

    def linear(self, name: str, inputs: int, outputs: int, gain: float = 1) -> None:
        self.noise(f"{name}.weight", outputs, inputs, std=gain / inputs**0.5)
        self.noise(f"{name}.bias", outputs, std=0.05 * gain)

    def norm(self, name: str, width: int) -> None:
        self.noise(f"{name}.weight", width, mean=1, std=0.2)
        self.noise(f"{name}.bias", width, std=0.05)

    def feed_forward(self, name: str, inputs: int, inner: int, outputs: int, gain: float = 1) -> None:
        self.linear(f"{name}.layers.0.0", inputs, inner)
        self.linear(f"{name}.layers.1", inner, outputs, gain)

    def inventory(self, architecture: str, settings: dict[str, str]) -> Json:
        metadata: Json = {f"sam3d.{key}": ["STRING", value] for key, value in settings.items()}
        metadata["sam3d.schema_version"] = ["UINT32", 1]
        return {"architecture": architecture, "seed": 3, "metadata": metadata, "tensors": self}


_SOURCE = {"source.checkpoint_sha256": "synthetic", "source.config_sha256": "synthetic"}


def _backbone(sizes: Sizes) -> Json:
    tensors, width = _Tensors(), sizes.width
    tensors.noise("patch_embed.proj.weight", width, 3, 16, 16, std=0.036)
    tensors.noise("patch_embed.proj.bias", width)
    for name, shape in (("cls_token", (1, 1)), ("storage_tokens", (1, 4)), ("mask_token", (1,))):
        tensors.noise(name, *shape, width, std=1)
    tensors.given("rope_embed.periods", 100 ** (np.arange(16) / 16))
    for block in (f"blocks.{number}" for number in range(sizes.blocks)):
        shapes = {"attn.qkv": (1, 3), "attn.proj": (1, 1), "mlp.w1": (1, 4), "mlp.w2": (1, 4), "mlp.w3": (4, 1)}
        for name, (inputs, outputs) in shapes.items():
            tensors.linear(f"{block}.{name}", inputs * width, outputs * width)
        tensors.noise(f"{block}.attn.qkv.bias_mask", 3 * width, std=0)
        for half in "12":
            tensors.norm(f"{block}.norm{half}", width)
            tensors.noise(f"{block}.ls{half}.gamma", width, mean=0.2, std=0.1)
    tensors.norm("norm", width)
    return tensors.inventory(BACKBONE, _SOURCE | {"norm_epsilon": "1e-5"})


def _faces(sizes: Sizes) -> Any:
    return (np.arange(2 * sizes.vertices - 4)[:, None] // 2 + np.arange(3)) % sizes.vertices


def _branch(sizes: Sizes) -> Json:
    tensors, c, d, inner = _Tensors(), sizes.width, sizes.decoder_width, 64 * sizes.heads
    tensors.noise("ray_cond_emb.conv.weight", c, c + 99, 1, 1, std=(c + 99) ** -0.5)
    tensors.norm("ray_cond_emb.norm", c)
    tensors.noise("prompt_encoder.pe_layer.positional_encoding_gaussian_matrix", 2, c // 2, std=1)
    points = (f"point_embeddings.{keypoint}" for keypoint in range(70))
    for name in ("no_mask_embed", "invalid_point_embed", "not_a_point_embed", *points):
        tensors.noise(f"prompt_encoder.{name}.weight", 1, c, std=0.5)
    unturned = np.concatenate([np.tile([1, 0, 0, 0, 1, 0], 24), np.tile([0, 1], 58), np.zeros(259)])
    tensors.given("init_pose.weight", [unturned])
    tensors.given("init_camera.weight", [[-1.0, 0, 0]])
    for name, inputs in (("init_to_token_mhr", 525), ("prev_to_token_mhr", 522), ("prompt_to_token", c)):
        tensors.linear(name, inputs, d)
    for name, rows in (("hand_box", 2), ("keypoint", 70), ("keypoint3d", 70)):
        tensors.noise(f"{name}_embedding.weight", rows, d, std=1)
    for layer in (f"decoder.layers.{number}" for number in range(sizes.layers)):
        for name, width in {"ln_pe_1": d, "ln1": d, "ln2_1": d, "ln3": d, "ln_pe_2": c, "ln2_2": c}.items():
            tensors.norm(f"{layer}.{name}", width)
        for name, source in (("self_attn", d), ("cross_attn", c)):
            for part, inputs in (("q", d), ("k", source), ("v", source)):
                tensors.linear(f"{layer}.{name}.{part}_proj", inputs, inner)
            tensors.linear(f"{layer}.{name}.proj", inner, d)
        tensors.feed_forward(f"{layer}.ffn", d, d, d)
    tensors.norm("decoder.norm_final", d)
    tensors.feed_forward("head_pose.proj", d, d, 519, gain=0.2)
    tensors.feed_forward("head_camera.proj", d, d, 3, gain=0.1)
    tensors.noise("head_pose.scale_mean", 68, std=0.08)
    tensors.noise("head_pose.scale_comps", 28, 68, std=0.025)
    tensors.noise("head_pose.hand_pose_mean", 54, std=1)
    tensors.noise("head_pose.hand_pose_comps", 54, 54, std=0.02)
    tensors.given("head_pose.hand_joint_idxs_right", np.arange(68, 95))
    tensors.given("head_pose.hand_joint_idxs_left", np.arange(95, 122))
    tensors.given("head_pose.faces", _faces(sizes))
    mapping, some = np.zeros((308, sizes.vertices + _JOINTS), np.float32), np.arange(sizes.keypoint_vertices)
    near = some % 80 + some // 80 * (_JOINTS - 1)  # A keypoint's vertices lie around a few joints, as on a body.
    mapping[some % 20, near], mapping[np.arange(20, 70), -np.arange(20, 70)] = 20 / len(some), 1
    tensors.given("head_pose.keypoint_mapping", mapping)
    tensors.feed_forward("keypoint_posemb_linear", 2, d, d)
    tensors.feed_forward("keypoint3d_posemb_linear", 3, d, d)
    tensors.linear("keypoint_feat_linear", c, d)
    for name, outputs in {"0": d, "1": d, "2": 4}.items():
        tensors.linear(f"bbox_embed.layers.{name}", d, outputs)
    tensors.linear("hand_cls_embed", d, 2)
    decoder = f"depth={sizes.layers};dim={d};heads={sizes.heads};head_dim=64;mlp={d};repeat_pe=1;twoway=0;norm_eps=1e-6"
    needs = {"decoder": decoder, "required_backbone": BACKBONE, "required_mhr_sha256": "synthetic"}
    return tensors.inventory(BRANCH, _SOURCE | needs)


def _rig(sizes: Sizes) -> Json:
    """A tree in which each joint has two children. Vertices lie around the joints, and parameters turn them."""
    tensors, random, vertices = _Tensors(), np.random.RandomState(0), sizes.vertices
    parents, offsets = np.append(-1, np.arange(1, _JOINTS) // 2), random.normal(0, 10, (_JOINTS, 3))
    places = offsets.copy()
    for joint in range(1, _JOINTS):
        places[joint] += places[parents[joint]]
    matrix = np.zeros((_JOINTS, 7, 249))
    matrix[np.arange(1, _JOINTS), 3 + np.arange(1, _JOINTS) % 3, np.arange(3, 2 + _JOINTS)] = 1
    nearest, unturned = np.arange(vertices) % (_JOINTS - 1) + 1, np.tile([0.0, 0, 0, 1], (_JOINTS, 1))
    tensors.given("skeleton.parents", parents)
    tensors.given("skeleton.offsets", offsets)
    tensors.given("skeleton.prerotations", unturned)
    tensors.given("skeleton.prefix", np.zeros((2, 266), int))
    tensors.given("parameter.matrix", matrix.reshape(-1, 249))
    tensors.given("identity.base", places[nearest] + random.normal(0, 3, (vertices, 3)))
    tensors.noise("identity.vectors", 45, vertices, 3, std=0.06)
    tensors.noise("expression.vectors", 72, vertices, 3, std=0.06)
    links = 18 * sizes.correctives
    tensors.given("pose.sparse.indices", [np.arange(links) // 18, random.randint(750, size=links)])
    tensors.noise("pose.sparse.weight", links, std=0.3)
    tensors.noise("pose.dense.weight", 3 * vertices, sizes.correctives, std=0.025)
    tensors.given("skin.inverse_bind", np.hstack([-places, unturned, np.ones((_JOINTS, 1))]))
    tensors.given("skin.vertices", np.arange(vertices).repeat(2))
    tensors.given("skin.joints", np.column_stack([nearest, parents[nearest]]).ravel())
    tensors.given("skin.weights", np.tile([0.75, 0.25], vertices))
    tensors.given("mesh.faces", _faces(sizes))
    tensors.noise("mesh.texcoords", vertices, 2, mean=0.5, std=0.28)
    tensors.given("mesh.texcoord_faces", _faces(sizes))
    counts = {"joint": _JOINTS, "parameter": 249}
    names = {f"{kind}_names": ",".join(f"{kind}{n}" for n in range(count)) for kind, count in counts.items()}
    return tensors.inventory(RIG, names | {"source.asset_sha256": "synthetic"})


def inventories(sizes: Sizes = TINY) -> dict[str, Json]:
    """By their published file names."""
    names = (SAM3D_BODY.file, *SAM3D_BODY.companions)
    return {name: make(sizes) for name, make in zip(names, (_backbone, _branch, _rig), strict=True)}


def write_body_model(folder: Path, full: bool = False) -> Path:
    for name, inventory in inventories(FULL if full else TINY).items():
        with written_whole(folder / name) as temp_path:
            synthetic.write(inventory, temp_path)
    return folder
