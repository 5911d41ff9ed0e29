"""The ONNX graph: a camera's bytes in, the few cells worth a look out."""

import copy
import io
import json
import warnings
from collections.abc import Sequence
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from models.networks.building import IMAGE_CHANNELS, golden_channels
from models.networks.stem import make_plain

OPSET = 17


class _Graph(nn.Module):
    def __init__(self, network: Any, with_golden: bool) -> None:
        super().__init__()
        network = copy.deepcopy(network).eval()
        make_plain(network.model[0])
        network.fuse(verbose=False)
        for module in network.modules():
            # Frozen tensors are kept out of the state, but the quantiser needs them as weights.
            for name, buffer in list(module.named_buffers(recurse=False)):
                module.register_buffer(name, buffer, persistent=True)
        self.layers, self.head = network.model[:-1], network.model[-1]
        self.strides = network.stride.tolist()
        stem = self.layers[0].conv
        # Scaling by 1/255 and the turn from BGR to RGB cost nothing inside the first convolution,
        # and without a golden board its channels are zero, so that they can be left out.
        order = [2, 1, 0, 5, 4, 3, 6, 7] if with_golden else [2, 1, 0]
        weight = stem.weight.detach()[:, order] / 255
        if with_golden:
            weight[:, -1] *= 255
        stem.weight.data, stem.in_channels = weight, len(order)

    def forward(
        self, image: Tensor, floor: Tensor, golden: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        x = image.float().permute(0, 3, 1, 2)
        if golden is not None:
            x = torch.cat([x, golden_channels(x, golden.float().permute(0, 3, 1, 2))], dim=1)
        outputs: list[Tensor] = []
        for layer in self.layers:
            if isinstance(layer.f, int):
                x = layer(x if layer.f == -1 else outputs[layer.f])
            else:
                x = layer([x if source == -1 else outputs[source] for source in layer.f])
            outputs.append(x)
        levels = [self._decode(i, outputs[source], floor) for i, source in enumerate(self.head.f)]
        return torch.cat([boxes for boxes, _ in levels]), torch.cat([s for _, s in levels])

    def _decode(self, level: int, features: Tensor, floor: Tensor) -> tuple[Tensor, Tensor]:
        """Boxes for the cells that pass `floor`, which are a few among tens of thousands."""
        logits = self.head.cv3[level](features).flatten(2)[0]
        # A cell with a NaN must be output, so that it is noticed. A maximum may drop the NaN, where
        # a sum keeps it.
        wanted = (logits.amax(dim=0).sigmoid() > floor) | logits.sum(dim=0).isnan()
        cells = wanted.nonzero()[:, 0]
        bins = self.head.reg_max
        spread = self.head.cv2[level](features).flatten(2)[0].index_select(1, cells)
        reach = spread.T
        if bins > 1:  # YOLO26 gives distances, and the others a distribution over them.
            steps = torch.arange(bins, dtype=torch.float32)
            reach = (reach.reshape(-1, 4, bins).softmax(dim=2) * steps).sum(dim=2)
        width = features.shape[3]
        rows = torch.div(cells, width, rounding_mode="trunc")
        centres = torch.stack([cells - rows * width, rows], dim=1).float() + 0.5
        boxes = torch.cat([centres - reach[:, :2], centres + reach[:, 2:]], dim=1)
        return boxes * self.strides[level], logits.index_select(1, cells).T.sigmoid()


def to_onnx(network: Any, classes: Sequence[str], with_golden: bool) -> bytes:
    """The network as an ONNX file for any picture size, with decoding but no suppression."""
    image = torch.zeros(1, 128, 192, IMAGE_CHANNELS, dtype=torch.uint8)
    inputs = {"image": image, "floor": torch.zeros(1)}
    if with_golden:
        inputs["golden"] = image.clone()
    axes = {name: {1: "height", 2: "width"} for name in inputs if name != "floor"}
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter takes a second, where the newer one takes many and needs onnxscript.
        torch.onnx.export(
            _Graph(network, with_golden).eval(),
            tuple(inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=["boxes", "scores"],
            dynamic_axes={**axes, "boxes": {0: "cells"}, "scores": {0: "cells"}},
            opset_version=OPSET,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    onnx.helper.set_model_props(model, {"classes": json.dumps(list(classes))})
    return bytes(model.SerializeToString())
