"""The vector generator."""

import numba
import numpy as np
from scipy import stats

from harness_engines.metropolis.streams import fill_normal, new_stream, uniform
from harness_engines.targets.numba.lanes.views import view


@numba.njit
def fill(stream, uniforms, normals):
    for i in range(len(uniforms)):
        view(uniforms)[i] = uniform(stream)
    for i in range(len(normals)):
        fill_normal(stream, view(normals[i]), normals.shape[1])


def test_each_lane_is_numpys_sfc64():
    stream, uniforms = new_stream(np.random.SeedSequence(3)), np.empty((50, 8))
    states = stream.T.copy()
    fill(stream, uniforms, np.empty((0, 1, 8)))
    for lane, state in enumerate(states):
        bits = np.random.SFC64()
        bits.state = bits.state | {"state": {"state": state}}
        np.testing.assert_allclose(uniforms[:, lane], np.random.Generator(bits).random(50), rtol=0, atol=3e-16)


def test_normals_are_independent_and_standard_also_in_an_odd_last_place():
    normals = np.empty((20_000, 3, 8))
    fill(new_stream(np.random.SeedSequence(4)), np.empty((0, 8)), normals)
    columns = normals.transpose(1, 0, 2).reshape(3, -1)
    assert min(stats.kstest(column, "norm").pvalue for column in columns) > 1e-3
    correlations = np.corrcoef([*columns, *columns**2]) - np.eye(6)
    assert np.abs(correlations).max() < 4.5 / np.sqrt(columns.shape[1])
