"""Updates on the wire: 8-bit deltas by name in safetensors, deflated.

Each run of 256 values shares one scale, so a value is off by at most 1/254 of the largest in its
run. BatchNorm statistics travel exactly, since a variance near zero has no room for error.
"""

import math
import zlib

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from federation.tensors import Array, Layout, Tensors, add_prefix, strip_prefix
from federation.update import Update, UpdateRefused

BLOCK = 256
LEVELS = 127
HEADER_BYTES_A_TENSOR = 2048


def pack(update: Update, layout: Layout) -> bytes:
    """An update as the file that is sent."""
    tensors: Tensors = {}
    for name, value in (add_prefix(update.delta, "d") | add_prefix(update.control, "c")).items():
        value = np.asarray(value, np.float32, order="C")
        exact = name.removeprefix("d/") in layout.statistics or not np.isfinite(value).all()
        if exact:
            tensors[name] = value
        else:
            tensors[name], tensors[f"s/{name}"] = _quantise(value)
    return zlib.compress(safetensors.numpy.save(tensors))


def _quantise(value: Array) -> tuple[Array, Array]:
    blocks = np.zeros((math.ceil(value.size / BLOCK), BLOCK), np.float32)
    blocks.reshape(-1)[: value.size] = value.reshape(-1)
    scales = np.abs(blocks).max(axis=1) / np.float32(LEVELS)
    levels = np.rint(blocks / np.where(scales > 0, scales, 1)[:, None]).clip(-LEVELS, LEVELS)
    return levels.reshape(-1)[: value.size].astype(np.int8).reshape(value.shape), scales


def size_limit(layout: Layout, controls: bool) -> int:
    """The most bytes that an update for this layout can have, packed or unpacked."""
    copies = 2 if controls else 1
    return copies * (layout.float32_bytes + HEADER_BYTES_A_TENSOR * (len(layout.shapes) + 1))


def unpack(data: bytes, site: str, samples: int, steps: int, limit: int) -> Update:
    """Read a packed update. Raises `UpdateRefused` if it is malformed or inflates past `limit`."""
    inflater = zlib.decompressobj()
    try:
        plain = inflater.decompress(data, limit)
        if not inflater.eof:
            raise UpdateRefused(site, f"the update is cut short or unpacks to over {limit} bytes")
        stored = safetensors.numpy.load(plain)
    except (zlib.error, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise UpdateRefused(site, f"the update cannot be unpacked: {str(error)[:200]}") from None
    values = {
        name: _restore(site, name, value, stored.get(f"s/{name}"))
        for name, value in stored.items()
        if not name.startswith("s/")
    }
    return Update(site, samples, steps, strip_prefix(values, "d"), strip_prefix(values, "c"))


def _restore(site: str, name: str, value: Array, scales: Array | None) -> Array:
    if value.dtype == np.float32 and scales is None:
        return value
    blocks = (math.ceil(value.size / BLOCK),)
    if scales is None or (value.dtype, scales.dtype, scales.shape) != (np.int8, np.float32, blocks):
        raise UpdateRefused(
            site, f"tensor {name[2:102]!r} is neither float32 nor int8 with its scales"
        )
    with np.errstate(over="ignore", invalid="ignore"):  # screening refuses any overflow later
        return (value.reshape(-1) * np.repeat(scales, BLOCK)[: value.size]).reshape(value.shape)
