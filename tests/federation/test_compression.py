import zlib

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from federation.compression import pack, size_limit, unpack
from federation.tensors import Layout
from federation.update import Update, UpdateRefused
from models.folder import STARTER, ModelFolder


def round_trip(delta, control=None):
    layout = Layout.of(delta)
    data = pack(Update("north", 1, 1, delta, control or {}), layout)
    return data, unpack(data, "north", 1, 1, size_limit(layout, bool(control)))


def test_an_update_of_pure_noise_is_three_and_a_half_times_smaller_with_exact_statistics():
    layout, rng = Layout.of(ModelFolder.open(STARTER).load_weights()), np.random.default_rng(0)
    delta = {name: rng.standard_normal(shape, np.float32) for name, shape in layout.shapes.items()}
    data, received = round_trip(delta)
    assert layout.float32_bytes / len(data) >= 3.5
    assert all((received.delta[name] == delta[name]).all() for name in layout.statistics)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    arrays.arrays(
        np.float32,
        arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=12),
        elements=st.floats(-1e6, 1e6, width=32),
    )
)
def test_any_tensor_comes_back_within_half_a_level(value):
    _, received = round_trip({"w": value.T}, {"w": -value.T})
    for got, sent in ((received.delta["w"], value.T), (received.control["w"], -value.T)):
        assert got.shape == sent.shape
        assert (np.abs(got - sent) <= np.abs(sent).max(initial=0) / 253 + 1e-38).all()


def test_nan_is_carried_so_that_screening_can_name_it():
    assert np.isnan(round_trip({"w": np.float32([1, np.nan])})[1].delta["w"][1])


def stored(**tensors):
    return zlib.compress(
        safetensors.numpy.save({k.replace("_", "/"): v for k, v in tensors.items()})
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"not deflated", "cannot be unpacked"),
        (zlib.compress(b"not safetensors"), "cannot be unpacked"),
        (zlib.compress(bytes(10**7)), "unpacks to over 5000 bytes"),
        (stored(d_w=np.ones(3, np.float32))[:-9], "cut short"),
        (stored(d_w=np.ones(3, np.int8)), "'w' is neither"),
        (stored(d_w=np.ones(3, np.int8), s_d_w=np.ones(2, np.float32)), "'w' is neither"),
        (stored(d_w=np.ones(3, np.float64)), "'w' is neither"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_data_is_refused(data, message):
    with pytest.raises(UpdateRefused, match=f"^north: .*{message}"):
        unpack(data, "north", 1, 1, limit=5000)
