"""The networks, all built from ultralytics' modules."""

import copy
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import models.networks.offline  # noqa: F401

# isort: split
from ultralytics.nn.tasks import DetectionModel, yaml_model_load

from models.errors import ModelError
from models.folder import Weights
from models.networks import description
from models.networks.architectures import Architecture, architecture_named
from models.networks.classes import CLASS_ROWS

IMAGE_CHANNELS = 3
GOLDEN_CHANNELS = 5
DIFFERENCE_GAIN, GOLDEN_PRESENT = 2, 0.25
"""The factor on the difference from a golden board, and the level that says there is one."""

_stock_layers = cache(yaml_model_load)


def build_network(architecture: str, class_count: int, weights: Weights | None = None) -> Any:
    """An ultralytics `DetectionModel`, random or holding `weights`."""
    entry = architecture_named(architecture)
    # ultralytics widens the head with the class count. Here the width is the weights' own, so
    # that classes can be added, and a COCO head kept, without changing any other tensor.
    widths = [tensor.shape[1] for name, tensor in (weights or {}).items() if _is_row_weight(name)]
    width = widths[0] if widths else 1
    config = {**layers_of(entry, weights or {}), "nc": width}
    channels = IMAGE_CHANNELS + GOLDEN_CHANNELS * entry.takes_golden
    network = DetectionModel(config, ch=channels, nc=width, verbose=False)
    if entry.adapt:
        entry.adapt(network)
    if weights and entry.layers is None:
        network.register_buffer(description.TENSOR, torch.tensor(weights[description.TENSOR]))
    head = network.model[-1]
    # A second head, which spares suppression, would have to be trained and sent too.
    head.one2one_cv2 = head.one2one_cv3 = None
    rows = 1 if entry.class_agnostic else class_count
    head.nc, head.no = rows, rows + 4 * head.reg_max
    for branch in head.cv3:
        scores = nn.Conv2d(branch.pop(-1).in_channels, rows, 1)
        # Under another name, the row for any defect is not among `CLASS_ROWS`, and so is not
        # remapped when classes change.
        branch.add_module("defect" if entry.class_agnostic else str(len(branch)), scores)
    head.bias_init()
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 0.1  # A round is too short for ultralytics' 0.03.
    if weights is not None:
        _load(network, weights, architecture)
    return network


def layers_of(architecture: Architecture, weights: Weights) -> dict[str, Any]:
    """The architecture's description, as a copy that ultralytics may change."""
    layers = architecture.layers
    if layers is None:
        return description.decode_description(weights)
    return copy.deepcopy(dict(_stock_layers(layers) if isinstance(layers, str) else layers))


def initial_weights(architecture: str, classes: Sequence[str], seed: int = 0) -> Weights:
    """Random weights, which depend on `seed` alone."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return weights_of(build_network(architecture, len(classes)))


def weights_of(module: nn.Module) -> Weights:
    """A copy of the module's parameters and buffers, as NumPy arrays."""
    return {name: value.cpu().numpy().copy() for name, value in module.state_dict().items()}


def golden_channels(image: Tensor, golden: Tensor) -> Tensor:
    """The difference, its size, and ones that say a golden board is present. All (B, C, H, W)."""
    difference = (image - golden) * DIFFERENCE_GAIN
    size = difference.abs().mean(dim=1, keepdim=True)
    return torch.cat([difference, size, torch.ones_like(size) * GOLDEN_PRESENT], dim=1)


def network_input(
    network: Any, images: Tensor, goldens: Tensor | None = None, present: Tensor | None = None
) -> Tensor:
    """Turn uint8 BGR (B, H, W, 3) into the network's input. `present` (B,) masks the goldens.

    Without goldens their blank channels are left off, and the stem skips them.
    """
    image = _planes(images)
    if goldens is None or network.model[0].conv.in_channels == IMAGE_CHANNELS:
        return image
    extra = golden_channels(image, _planes(goldens))
    if present is not None:
        extra = extra * present.view(-1, 1, 1, 1)
    return torch.cat([image, extra], dim=1)


def _planes(images: Tensor) -> Tensor:
    # Arithmetic across colours is several times faster on whole planes than on interleaved ones.
    return torch.stack(images.unbind(3)[::-1], dim=1).float().div_(255)


def _is_row_weight(name: str) -> bool:
    return bool(CLASS_ROWS.search(name)) and name.endswith("weight")


def _load(network: nn.Module, weights: Mapping[str, Any], architecture: str) -> None:
    expected = network.state_dict()
    if odd := sorted(expected.keys() ^ weights.keys()):
        raise ModelError(f"the weights are not those of {architecture}: see tensor {odd[0]}")
    tensors = {name: torch.from_numpy(np.array(value)) for name, value in weights.items()}
    for name, tensor in expected.items():
        if tensor.dim() and tensors[name].shape != tensor.shape:
            raise ModelError(
                f"tensor {name} has shape {tuple(tensors[name].shape)}, "
                f"where {architecture} needs {tuple(tensor.shape)}"
            )
    network.load_state_dict(tensors)
