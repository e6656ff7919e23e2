"""Prompts that are read together, and prompts that were read before."""

import os
import shutil
import sys
from functools import partial
from pathlib import Path
from subprocess import PIPE, Popen

import numpy as np
import pytest
from conftest import KERNELS
from kinemime.engine.devices import Compute
from kinemime.engine.text.encoders import load_encoder
from kinemime.engine.weights import read_ahead
from kinemime.jobs.generate import embedding_cache
from kinemime.jobs.generate.encode import Encoding
from kinemime.jobs.models import loaded
from kinemime.progress import finish
from kinemime.tools import synthetic
from numpy.testing import assert_array_equal

ONE_THREAD = Compute(threads=1)


@pytest.fixture(autouse=True)
def empty_cache(store, monkeypatch):
    monkeypatch.setattr(embedding_cache, "_held", {})


@pytest.fixture
def encoder(tiny_pair, tmp_path):
    shutil.copy(tiny_pair[1].with_name("tokenizer.gguf"), tmp_path)
    return Path(shutil.copy(tiny_pair[1], tmp_path))


def read(prompts, encoder, compute=ONE_THREAD, **options):
    """Return the vectors, and whether the encoder ran."""
    steps = []
    return finish(Encoding(prompts, encoder, compute, **options).run(), steps.append), bool(steps)


@pytest.mark.parametrize(("device", "precision"), [("auto", "exact"), ("auto", "auto"), ("numpy", "exact")])
def test_a_vector_is_the_same_alone_and_among_others(encoder, monkeypatch, device, precision):
    monkeypatch.setattr("kinemime.jobs.generate.encode._PASS_TOKENS", 700)
    prompts = [f"{number} " + "hops " * (number % 9) for number in range(30)]

    together, _ = read(prompts, encoder, Compute(device, precision, 2), cached=False)

    assert len(np.unique(together, axis=0)) == 30
    for number in (0, 13, 29):
        assert_array_equal(read([prompts[number]], encoder, Compute(device, precision, 1))[0][0], together[number])


def test_many_prompts_take_one_pass_over_the_weights(encoder, monkeypatch):
    asked = []
    monkeypatch.setattr(read_ahead, "in_turn", lambda stages: (asked.append(n) or n for n in range(len(stages))))

    read([f"a person walks {number} steps and then turns" for number in range(32)], encoder)

    assert asked == [0, 1]


def test_reading_ahead_takes_every_kind_of_weight_cached_or_not(encoder):
    weights = load_encoder(encoder).blocks[0].weights
    if sys.platform == "linux":
        with encoder.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    for weight in weights * 2:
        read_ahead._read(weight)  # Its thread would hide an error.


def test_each_stage_is_read_once_before_its_turn_and_not_long_before(encoder, monkeypatch):
    weights, done = load_encoder(encoder).blocks[0].weights[:8], []
    monkeypatch.setattr(read_ahead, "_read", done.append)

    leads = [len(done) - number for number in read_ahead.in_turn([[each] for each in weights])]

    assert done == weights
    assert len(leads) == 8
    assert set(leads) <= {1, 2, 3}


@pytest.mark.skipif(KERNELS[:1] in ([], ["portable"]), reason="needs fixed point")
@pytest.mark.parametrize("kind", ["Q8_0", "BF16"])
def test_auto_is_only_fast_where_it_stays_within_the_exact_tolerance(encoder, kind):
    synthetic.write(synthetic.encoder_inventory(kind, width=128, layers=2, vocabulary=520), encoder)

    exact, auto, fast = (read(["walks"], encoder, Compute(precision=each))[0] for each in ("exact", "auto", "fast"))

    assert_array_equal(auto, fast if kind == "Q8_0" else exact)
    assert not np.array_equal(fast, exact)
    assert np.linalg.norm(auto - exact) < 1e-4 * np.linalg.norm(exact)


def test_a_repeated_prompt_opens_no_encoder_and_still_warns(encoder, monkeypatch):
    prompts = ["a person waves", "walks and " * 300, ""]
    first, _ = read(prompts, encoder)
    monkeypatch.delattr(loaded, "encoder")

    again = Encoding(prompts, encoder, ONE_THREAD)

    assert again.width == 128
    assert_array_equal(finish(again.run()), first)
    assert len(again.warnings) == 1


def test_whatever_changes_a_vector_misses_the_cache(encoder):
    read(["waves"], encoder)

    assert not read(["waves"], encoder)[1]
    assert read(["waves"], encoder, cached=False)[1]
    assert read(["waves"], encoder, chat_header=False)[1]
    assert read(["waves"], encoder, Compute(precision="exact"))[1]
    for replaced in (encoder, encoder.with_name("tokenizer.gguf")):
        os.utime(replaced, (1e9, 1e9))
        assert read(["waves"], encoder)[1]


@pytest.mark.parametrize("damage", [lambda _: b"", lambda old: old[:-4], lambda old: old[:99] + bytes(4) + old[103:]])
def test_a_damaged_entry_is_made_again(encoder, damage):
    first, _ = read(["waves"], encoder)
    (entry,) = embedding_cache.folder().iterdir()
    entry.write_bytes(damage(entry.read_bytes()))

    assert_array_equal(read(["waves"], encoder)[0], first)
    assert not read(["waves"], encoder)[1]


def test_a_store_that_cannot_be_written_leaves_the_cache_in_memory(encoder, store):
    store.write_text("a file, where the folder belongs")

    assert [read(["waves"], encoder)[1] for _ in range(2)] == [True, False]


def test_vectors_from_another_process_spare_the_encoder(encoder):
    Encoding(["waves"], encoder, ONE_THREAD).remember(np.ones((1, 128), np.float32))

    vectors, ran = read(["waves"], encoder)

    assert not ran
    assert_array_equal(vectors, 1)


def test_a_full_cache_drops_what_was_used_longest_ago(encoder, monkeypatch):
    monkeypatch.setattr(embedding_cache, "_MOST_ENTRIES", 10)
    read(list("abcdefghij"), encoder)
    for entry in embedding_cache.folder().iterdir():
        os.utime(entry, (1e9, 1e9))

    read(["a", "k", "l"], encoder)

    assert len(list(embedding_cache.folder().iterdir())) <= 10
    assert not read(["a", "k", "l"], encoder)[1]


def test_two_processes_share_the_cache_while_both_fill_and_trim_it(store):
    script = """
import numpy as np
from kinemime.jobs.generate import embedding_cache as cache
cache._MOST_ENTRIES = 10
print(flush=True)
input()
for number in np.random.default_rng(0).integers(14, size=400).tolist():
    if entry := cache.look_up(cache.key_of(str(number))):
        assert entry.vector.tolist() == [number] * 4096
    cache.keep({cache.key_of(str(number)): cache.Embedding(np.full(4096, number), False)})
assert not cache._held
"""
    start = partial(Popen, [sys.executable, "-P", "-c", script], stdin=PIPE, stdout=PIPE)
    with start() as first, start() as second:
        for process in (first, second):
            process.stdout.readline()
        for process in (first, second):
            os.write(process.stdin.fileno(), b"\n")
        assert [first.wait(), second.wait()] == [0, 0]

    found = [embedding_cache.look_up(entry.name) for entry in embedding_cache.folder().iterdir()]
    assert 5 <= len(found) <= 11
    assert all(found)


def test_entries_of_another_format_are_left_alone(encoder, monkeypatch):
    read(["waves"], encoder)
    with monkeypatch.context() as patch:
        patch.setattr(embedding_cache, "_FORMAT", embedding_cache._FORMAT + 1)
        assert read(["waves"], encoder)[1]

    assert not read(["waves"], encoder)[1]
