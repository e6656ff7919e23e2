"""A second family of motion models needs only its own code and an entry in FAMILIES."""

import gguf
import kinemime
import numpy as np
import pytest
from kinemime.engine import families
from kinemime.motion.clip import Clip
from kinemime.motion.skeleton import built_in
from kinemime.progress import Progress
from kinemime.retarget import transfer
from numpy.testing import assert_allclose, assert_array_equal

OPTIONS = {"threads": 1, "steps": 3}


class Glider:
    """Slides forwards in the rest pose. It takes MiniLM's vectors, but has none of the starter's limits."""

    name, licence, fingerprint = "Glider", "CC0-1.0", "glider"
    fps, max_frames, overlap_frames, noise_width, gigaflop = 20.0, 40, 2, 1, 0.0
    text_encoder, text_width, one_action_at_a_time = "minilm", 384, False

    def __init__(self, file):
        self.speed, self.skeleton = file.setting("glider.speed", float), built_in("smplx")
        file.close()

    def tokens(self, frames):
        return frames

    def prepare(self, backend):
        self.backend = backend
        return self

    def sample(self, segments, constraints, settings, start=(0, 0), heading=0, label="Generating"):
        yield Progress(label, 0, 1)
        frames = sum(len(each.noise) for each in segments) - self.overlap_frames * (len(segments) - 1)
        rest = transfer.at_rest(self.skeleton)
        path = rest.root_positions + np.outer(np.arange(frames) / self.fps, (0, 0, self.speed))
        return Clip(self.skeleton, rest.rotations.repeat(frames, 0), path, np.zeros((frames, 4), bool), self.fps)


@pytest.fixture
def glider(tmp_path, store, monkeypatch):
    monkeypatch.setitem(families.FAMILIES, "glider", Glider)
    writer = gguf.GGUFWriter(path := tmp_path / "glider.gguf", "glider")
    writer.add_float32("glider.speed", 0.5)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


def test_a_second_family_generates_at_its_own_rate_on_its_own_skeleton(glider):
    clip = kinemime.generate(["a person walks, then waves", "a person sits"], seconds=2, model=glider, **OPTIONS)

    assert (clip.frames, clip.fps, clip.skeleton.name, clip.origin.licence) == (80, 20, "smplx", "CC0-1.0")
    assert_allclose(np.diff(clip.root_positions[:, 2]), 0.5 / 20, atol=1e-3)
    assert clip.origin.settings["beats"] == ["a person walks, then waves", "a person sits"]


def test_a_second_family_sets_its_own_limit(glider):
    with pytest.raises(kinemime.KinemimeError, match="from 2 to 40"):
        kinemime.generate("a person walks", frames=41, model=glider, **OPTIONS)


def test_a_second_family_continues_a_clip_and_bakes_a_batch(glider, tmp_path):
    first = kinemime.generate("a person walks", frames=20, model=glider, **OPTIONS)
    longer = kinemime.generate("a person runs", frames=10, after=first, model=glider, **OPTIONS)
    (jobs := tmp_path / "jobs.toml").write_text(
        '[[job]]\nprompt = "a person walks"\nmodel = "glider.gguf"\nframes = 20\nformat = "npz"\n'
    )
    (row,) = kinemime.bake(jobs)["jobs"]

    assert longer.frames == 30
    assert_allclose(kinemime.load(row["output"]).positions, first.positions, atol=1e-4)


def test_previews_grow_with_a_sequence_and_leave_the_result_alone(store):
    def made(**more):
        prompts = ["a person walks", "a person sits"]
        return kinemime.generate(prompts, frames=20, model="starter", cleanup=False, **OPTIONS, **more)

    previews = []
    clip = made(on_progress=lambda progress: progress.preview and previews.append(progress.preview()))

    assert [each.frames for each in previews] == [20, 20, 40, 40]
    assert np.linalg.norm(previews[-1].positions - clip.positions, axis=-1).mean() < 0.1
    assert_array_equal(clip.positions, made().positions)
