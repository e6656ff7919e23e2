"""MediaPipe's networks give the same on the native kernels as in numpy."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from conftest import KERNELS
from kinemime import KinemimeError
from kinemime.engine.mediapipe import threads
from kinemime.engine.mediapipe.regions import FROM_ZERO, Region
from kinemime.engine.sam3d.precision_check import drawn_person
from kinemime.jobs.capture import loaded_networks
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.skipif(not KERNELS, reason="needs the native library")


@pytest.fixture
def run_on(monkeypatch):
    def run(count, function, *arguments):
        monkeypatch.setattr(threads, "for_network", lambda: count)
        return function(*arguments)

    return run


def shown_to(network):
    return Region(250, 260, 560, 0.1).sample(drawn_person(), network.size, True, FROM_ZERO)


@pytest.mark.parametrize("file", ["draft", "hands", "face"])
def test_every_set_of_kernels_agrees_with_numpy_on_any_number_of_threads(run_on, file):
    networks = getattr(loaded_networks, file)()
    for network in (getattr(networks, name) for name in networks.__dataclass_fields__):
        expected = run_on(0, network, x := shown_to(network))
        for name in KERNELS:
            for found, wanted in zip(run_on(3, replace(network, kernels=name), x), expected, strict=True):
                assert_allclose(found, wanted, atol=3e-4 * np.abs(wanted).max())
        assert_array_equal(*(run_on(count, network, x)[0] for count in (1, 3)))


def test_several_threads_may_run_one_network_at_once():
    network = loaded_networks.hands().cropper
    pictures = np.random.default_rng(0).random((12, network.size, network.size, 3), np.float32)

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(network, pictures)), list(map(network, pictures)))


@pytest.mark.parametrize("seed", range(6))
def test_a_native_crop_is_numpys(run_on, seed):
    random = np.random.default_rng(seed)
    image = random.integers(0, 256, (*random.integers(1, 90, 2), 3), np.uint8)[:, :: 1 if seed % 3 else -1]
    region = Region(*random.uniform(0, 60, 2), *random.uniform((1, -4), (200, 4)))

    assert_array_equal(*(run_on(count, region.sample, image, 50, seed % 2) for count in (0, 2)))


def test_a_step_with_a_wrong_shape_never_reaches_the_kernels():
    network = loaded_networks.hands().cropper
    for number in range(0, len(network.steps) - 1, 7):
        steps = list(network.steps)
        rows, columns, channels = steps[number].shape
        steps[number] = replace(steps[number], shape=(3 * rows, columns, channels))

        with suppress(KinemimeError):
            assert_allclose(replace(network, steps=tuple(steps))(x := shown_to(network))[0], network(x)[0], atol=0.01)
