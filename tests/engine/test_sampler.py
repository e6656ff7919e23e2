"""The samplers, on Gaussian data, whose best prediction and whose true result are known."""

import kinemime
import numpy as np
import pytest
from kinemime.engine.kimodo.sampler import signal_shares, step_factors, timesteps
from numpy.testing import assert_allclose, assert_array_equal


def miss(sampler, steps, spread, power):
    shares = signal_shares(1000)[timesteps(steps, 1000, power)[::-1]]
    x, earlier = 1.0, 0.0
    for share, factors in zip(shares, step_factors(shares, sampler), strict=True):
        clean = x * np.sqrt(share) * spread**2 / (share * spread**2 + 1 - share)
        x, earlier = factors @ (x, clean, earlier), clean
    return abs(x / spread - 1)


@pytest.mark.parametrize("power", [None, 2.5])
@pytest.mark.parametrize("spread", [0.5, 1, 2])
def test_twice_the_steps_halve_ddims_miss_and_do_far_better_with_dpm(spread, power):
    ddim, dpm = ([miss(sampler, steps, spread, power) for steps in (20, 40)] for sampler in ("ddim", "dpm"))

    assert 1.7 < ddim[0] / ddim[1] < 2.3
    assert dpm[0] < ddim[0] and dpm[1] < ddim[1] / 2


@pytest.mark.parametrize("steps", [1, 2, 3, 13, 1000])
@pytest.mark.parametrize("power", [None, 2.5])
def test_any_run_ends_on_its_last_prediction(steps, power):
    factors = step_factors(signal_shares(1000)[timesteps(steps, 1000, power)[::-1]], "dpm")

    assert np.isfinite(factors).all()
    assert_allclose(factors[-1], (0, 1, 0))


def test_quick_is_thirteen_steps_of_dpm():
    choices = {"quick": True, "steps": 50}, {"sampler": "dpm", "steps": 13}, {"steps": 13}

    quick, dpm, ddim = (kinemime.generate("a person jumps", frames=20, cleanup=False, **each) for each in choices)

    assert_array_equal(quick.positions, dpm.positions)
    assert np.abs(quick.positions - ddim.positions).max() > 1e-3
