"""The text encoders against upstream's code, and the ways that an encoder's files can be wrong."""

import json
import lzma
import os
import shutil
from pathlib import Path

import kinemime
import numpy as np
import pytest
from conftest import KERNELS
from kinemime import KinemimeError
from kinemime.engine.text.encoders import load_encoder
from kinemime.engine.text.prompts import sanitise
from kinemime.engine.text.tokens import LlamaTokenizer
from kinemime.engine.weights.gguf_file import read_gguf
from kinemime.jobs.models import install
from kinemime.models.catalogue import MINILM
from kinemime.progress import finish
from kinemime.tools import synthetic
from kinemime.tools.bundle import renew_minilm
from support.checkpoints import small_minilm

FORMS = ["tiny-bf16", "tiny-q8_0", "tiny-q4_k_m", "tiny-split"]


def error(vectors, golden):
    return (np.linalg.norm(vectors - golden, axis=-1) / np.linalg.norm(golden, axis=-1)).max()


def encode(encoder, backend, prompts, chat_header=True):
    return finish(encoder.encode(backend, [encoder.tokenize(str(prompt), chat_header) for prompt in prompts]))


@pytest.fixture(scope="module")
def references(shared):
    return shared / "reference" / "text"


@pytest.fixture(scope="module")
def folder(references, tmp_path_factory):
    """Every published form of the encoder at a tiny size, beside the real tokenizer."""
    folder = tmp_path_factory.mktemp("encoders")
    for name in ("tokenizer.gguf", "tiny-q4_k_m.gguf"):
        (folder / name).write_bytes(lzma.decompress((references / f"{name}.xz").read_bytes()))
    (folder / "tiny-split").mkdir()
    shutil.copy(folder / "tokenizer.gguf", folder / "tiny-split")
    for path in (references / "tiny-bf16.json", references / "tiny-q8_0.json", *references.glob("tiny-split/*.json")):
        synthetic.write(synthetic.read_inventory(path), folder / path.relative_to(references).with_suffix(".gguf"))
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module", params=FORMS)
def form(request, references, folder):
    path = folder / (request.param if request.param == "tiny-split" else f"{request.param}.gguf")
    return load_encoder(path), np.load(references / f"{request.param}.npz")


def test_every_published_form_matches(form, backend):
    encoder, golden = form

    assert error(encode(encoder, backend, golden["prompts"]), golden["embedding"]) < 1e-4
    assert error(encode(encoder, backend, golden["prompts"], chat_header=False), golden["embedding_bare"]) < 1e-4


def test_every_published_form_is_close_in_fixed_point(form, fast_backend):
    encoder, golden = form

    assert error(encode(encoder, fast_backend, golden["prompts"]), golden["embedding"]) < 3e-3


@pytest.mark.filterwarnings("error:The GPU could not be used")
@pytest.mark.parametrize(
    ("device", "precision"),
    [("numpy", "exact"), *((each, how) for each in ("cpu", "gpu") for how in ("exact", "fast"))],
)
def test_the_full_size_encoder_matches(request, references, folder, device, precision):
    if "KINEMIME_FULL_ENCODER" not in os.environ:
        pytest.skip("set KINEMIME_FULL_ENCODER to a .gguf path with room for 8 GB; writing it takes minutes")
    if device == "gpu":
        request.getfixturevalue("real_gpu")
    path, golden = Path(os.environ["KINEMIME_FULL_ENCODER"]), np.load(references / "full-q8_0.npz")
    if not path.exists():
        synthetic.write(synthetic.read_inventory(references / "full-q8_0.json"), path)
    shutil.copy(folder / "tokenizer.gguf", path.parent)

    vector = kinemime.encode(str(golden["prompts"][0]), encoder=path, device=device, precision=precision)

    assert error(vector, golden["embedding"]) < {"exact": 1e-4, "fast": 0.05}[precision]


def test_tokens_match_exactly(references, folder):
    tokenizer = LlamaTokenizer(folder / "tokenizer.gguf")
    for case in json.loads((references / "tokens.json").read_bytes()):
        assert tokenizer.pieces(case["prompt"]) == case["bpe"]
        assert sanitise(case["prompt"]) == case["sanitized"]
        for prefix, chat_header in (("", True), ("bare_", False)):
            tokens = tokenizer(case["sanitized"], chat_header)
            assert tokens.ids == case[f"{prefix}ids"]
            assert [int(n >= tokens.pooled_from) for n in range(len(tokens.ids))] == case[f"{prefix}mask"]


def test_minilm_matches_on_its_real_weights(references, backend):
    encoder, golden = load_encoder(finish(install.download(MINILM))), np.load(references / "minilm.npz")

    for prompt, ids in zip(golden["prompts"], golden["ids"], strict=True):
        assert encoder.tokenize(str(prompt)).ids == ids[ids >= 0].tolist()
    assert error(encode(encoder, backend, golden["prompts"]), golden["embedding"]) < 1e-4


def test_a_stored_minilm_of_format_1_opens_and_is_renewed_with_no_download(tmp_path):
    path = small_minilm(tmp_path)
    before = kinemime.encode("a a", encoder=path)

    renew_minilm(path)

    assert read_gguf(path, "kinemime-minilm").count("kinemime.format_version") == 2
    assert error(kinemime.encode("a a", encoder=path), before) < 1e-4


def test_minilm_puts_like_meanings_close_together():
    walk, stroll, fight = map(kinemime.encode, ("a person walks", "someone strolls along", "throwing a punch"))

    assert np.linalg.norm(walk) == pytest.approx(1, abs=1e-5)
    assert walk @ stroll > walk @ fight + 0.2


@pytest.mark.skipif(not KERNELS, reason="needs the native library")
def test_both_back_ends_agree_and_the_header_matters(tiny_pair):
    vector = kinemime.encode("a person waves", encoder=tiny_pair[1], device="cpu", precision="exact")

    assert error(vector, kinemime.encode("A person waves.", encoder=tiny_pair[1], device="numpy")) < 1e-5
    assert error(vector, kinemime.encode("a person waves", encoder=tiny_pair[1], chat_header=False)) > 0.05


def test_a_prompt_that_is_cut_says_so(tiny_pair):
    model, encoder = tiny_pair
    with pytest.warns(UserWarning, match="too long for the encoder"):
        kinemime.generate("walks and " * 300, model=model, encoder=encoder, frames=4, steps=1, precision="exact")


def test_an_encoder_without_its_tokenizer_is_refused(tiny_pair, tmp_path):
    with pytest.raises(KinemimeError, match=r"tokenizer\.gguf is missing"):
        load_encoder(Path(shutil.copy(tiny_pair[1], tmp_path)))


def test_a_split_bundle_opens_by_any_file_and_is_refused_with_a_gap(folder, tmp_path):
    bundle = Path(shutil.copytree(folder / "tiny-split", tmp_path / "bundle"))
    assert len(load_encoder(bundle / "layer-01.gguf").blocks) == 2

    (bundle / "layer-01.gguf").rename(bundle / "layer-02.gguf")
    with pytest.raises(KinemimeError, match=r"lacks layer-01\.gguf"):
        load_encoder(bundle)
