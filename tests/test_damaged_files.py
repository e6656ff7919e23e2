"""Whatever is done to a file that we read, the result is sound or the error is our own."""

import json
import random
import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import kinemime
import numpy as np
import pytest
from kinemime import KinemimeError
from kinemime.engine.devices import Compute
from kinemime.engine.mediapipe.draft import load_draft
from kinemime.engine.mediapipe.face import load_face
from kinemime.engine.mediapipe.hands import load_hands
from kinemime.engine.sam3d import precision_check
from kinemime.engine.sam3d.crop import Intrinsics
from kinemime.engine.sam3d.loading import load_body_model
from kinemime.engine.sam3d.network import Estimator
from kinemime.engine.text.encoders import load_encoder
from kinemime.jobs.models import install, loaded
from kinemime.models.store import BUNDLED
from kinemime.motion import constraints, formats, travel
from kinemime.motion.clip import Origin
from kinemime.progress import finish
from kinemime.retarget.roles import bone_map
from kinemime.tools import synthetic, synthetic_body
from kinemime.tools.bundle import renew_minilm
from support import damage
from support.checkpoints import small_minilm, write_checkpoint
from support.sample_clips import stranger, sway

CPU = {"device": "cpu", "precision": "exact", "threads": 1}
KINDS = {}


class Kind(NamedTuple):
    make: Callable  # Writes a sound file into a folder. Returns its path, and a function that uses it.
    ways: tuple
    tries: int


def kind(name, *ways, tries=60):
    return lambda make: KINDS.setdefault(name, Kind(make, ways, tries)).make


def put(path, data):
    """As a new file, since the old one may still be mapped."""
    path.unlink()
    path.write_bytes(data)


def small_model():
    return synthetic.motion_inventory(width=8, layers=1, heads=2, text_width=16)


def generate(model, **options):
    loaded.free()
    clip = kinemime.generate(model=model, **{"embedding": np.ones(16), "frames": 6, "steps": 1} | CPU | options)
    assert np.isfinite(clip.positions).all()


def clip_file(clip, name):
    def make(folder):
        def use():
            read = travel.restored(formats.read(folder / name))
            assert np.isfinite(read.positions).all()
            for again in ("again.npz", "again.bvh"):
                formats.write(read, folder / again)

        formats.write(clip(), folder / name)
        return folder / name, use

    return make


def with_history():
    return travel.in_place(replace(sway(stranger(), 3), origin=Origin("starter", "CC0", ("walk",), 1, {"steps": 2})))


kind("bvh", damage.in_bytes, damage.in_words)(clip_file(lambda: sway(stranger(), 2), "clip.bvh"))
kind("soma bvh", damage.in_words, tries=20)(clip_file(lambda: sway("soma77", 2), "clip.bvh"))
kind("csv", damage.in_bytes, damage.in_words)(clip_file(lambda: sway("g1", 3), "clip.csv"))
kind("npz", damage.in_npz, tries=150)(clip_file(with_history, "clip.npz"))
kind("amass", damage.in_npz)(clip_file(lambda: sway("smplx", 3), "clip.amass.npz"))


@kind("f32", damage.in_bytes)
def raw_folder(folder):
    path, use = clip_file(lambda: sway("smplx", 2), "clip.f32")(folder)
    return path / "local_rotations_xyzw.f32", use


@kind("bone map", damage.in_json, damage.in_words, tries=300)
def map_file(folder):
    sound = bone_map.BoneMap({"hips": "a"}, {"head": "b"}, {"hips": (1, 2, 3)}, 4, {"c": {"IK": 1}})
    bone_map.save(sound, path := folder / "map.json")
    return path, lambda: bone_map.save(bone_map.load(path), folder / "again.json")


@kind("constraints", damage.in_json)
def constraints_file(folder):
    model, frames, points = synthetic.write(small_model(), folder / "model.gguf"), np.array([0, 4]), np.eye(2)
    sound = [
        constraints.RootPath(frames, points, points),
        constraints.KeyPoses(frames, sway("soma30", 2), points),
        constraints.KeyPoses(frames + 1, sway("soma30", 2), points, ("Hips", "LeftFoot")),
        constraints.Target(np.array([2]), "LeftHand", np.ones((1, 3)), np.eye(3)[None]),
    ]
    constraints.write_constraints(path := folder / "constraints.json", sound)
    return path, lambda: generate(model, constraints=path)


def array_file(name, shape):
    def make(folder):
        model = synthetic.write(small_model(), folder / "model.gguf")
        np.save(path := folder / "array.npy", np.ones(shape, np.float32))
        return path, lambda: generate(model, cleanup=False, **{name: path})

    return make


kind("embedding", damage.in_npy)(array_file("embedding", 16))
kind("noise", damage.in_npy)(array_file("noise", (6, 369)))


@kind("motion model", damage.in_gguf, damage.in_gguf, damage.in_bytes)
def motion_model(folder):
    path = synthetic.write(small_model(), folder / "model.gguf")
    return path, lambda: generate(path, cleanup=False)


def checkpoint_part(name):
    def make(folder):
        checkpoint = write_checkpoint(small_model(), folder / "checkpoint")
        converting = lambda: install.convert_to_file(checkpoint, folder / "model.gguf")  # noqa: E731
        return checkpoint / name, lambda: generate(finish(converting()), cleanup=False)

    return make


def in_safetensors(data, random):
    end = 8 + int.from_bytes(data[:8], "little")
    header = json.dumps(damage.in_values(json.loads(data[8:end]), random)).encode()
    return len(header).to_bytes(8, "little") + header + data[end:]


kind("safetensors", in_safetensors, damage.in_bytes, tries=40)(checkpoint_part("model.safetensors"))
kind("config.yaml", damage.in_words, damage.in_bytes, tries=40)(checkpoint_part("config.yaml"))
kind("statistics", damage.in_npy, tries=40)(checkpoint_part("stats/motion/body/std.npy"))


def encode(path):
    encoder = load_encoder(path)
    finish(encoder.encode(Compute(**CPU).backend(fast=False), [encoder.tokenize("a person walks")]))


def llama_part(name):
    def make(folder):
        synthetic.write(synthetic.tokenizer_inventory(), folder / "tokenizer.gguf")
        synthetic.write(synthetic.encoder_inventory(width=128, layers=1, vocabulary=520), folder / "encoder.gguf")
        return folder / name, lambda: encode(folder / "encoder.gguf")

    return make


kind("llama", damage.in_gguf)(llama_part("encoder.gguf"))
kind("tokenizer", damage.in_gguf, damage.in_bytes)(llama_part("tokenizer.gguf"))


@kind("minilm", damage.in_gguf)
def minilm(folder):
    path = small_minilm(folder)
    return path, lambda: encode(path)


@kind("renewed minilm", damage.in_gguf)
def renewed_minilm(folder):
    renew_minilm(path := small_minilm(folder))
    return path, lambda: encode(path)


def body_part(name):
    def make(folder):
        def use():
            estimator = Estimator(load_body_model(folder), Compute(**CPU).backend(fast=False))
            estimator.estimate(finish(estimator.look(photo, precision_check.BOX, Intrinsics.of(512, 512))))

        photo = precision_check.drawn_person()
        return synthetic_body.write_body_model(folder) / name, use

    return make


for part in synthetic_body.inventories():
    kind(part, damage.in_gguf, tries=10)(body_part(part))


def in_graph(data, random):
    """MediaPipe's networks are JSON inside the header. One digit of that becomes another."""
    start, end = data.index(b'"steps"'), data.rindex(b'"shape"', 0, 200_000)
    place = random.choice([place for place in range(start, end) if data[place : place + 1].isdigit()])
    return data[:place] + random.choice("0123456789").encode() + data[place + 1 :]


def networks(name, load):
    def make(folder):
        def use():
            for network in vars(load(path)).values():
                network(np.zeros((network.size, network.size, 3), np.float32))

        path = folder / f"{name}.gguf"
        path.write_bytes((BUNDLED / path.name).read_bytes())
        return path, use

    return make


for name, load, tries in (("draft", load_draft, 16), ("hands", load_hands, 6), ("face", load_face, 10)):
    kind(name, damage.in_gguf, in_graph, in_graph, tries=tries)(networks(name, load))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", KINDS)
def test_a_damaged_file_is_used_or_refused(tmp_path, name):
    make, ways, tries = KINDS[name]
    path, use = make(tmp_path)
    use()
    whole, refusals = path.read_bytes(), []

    for chance in map(random.Random, range(tries)):
        put(path, chance.choice(ways)(whole, chance))
        try:
            use()
        except KinemimeError as error:
            refusals.append(str(error))

    assert len(refusals) > tries / 20
    assert max(map(len, refusals)) < 2000 and not re.search("[\0\x1b\ud800]", "".join(refusals))
