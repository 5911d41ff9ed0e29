"""The network in PyTorch behind the runtime interface, for mining and as export's reference."""

from typing import Any

import torch

from boards.boxes import Floats
from boards.images import Image
from models.networks.building import network_input


class TorchRuntime:
    """Decodes with ultralytics' own head, and so shares no decoding code with the ONNX graph."""

    def __init__(self, network: Any) -> None:
        self._network = network

    @torch.no_grad()
    def run(self, image: Image, golden: Image | None, min_score: float) -> tuple[Floats, Floats]:
        device = next(self._network.parameters()).device
        images = torch.tensor(image[None], device=device)
        goldens = None if golden is None else torch.tensor(golden[None], device=device)
        batch = network_input(self._network, images, goldens)
        was_training = self._network.training
        cells = self._network.eval()(batch.contiguous(memory_format=torch.channels_last))[0][0].T
        self._network.train(was_training)
        cells = cells[~(cells[:, 4:].amax(dim=1) <= min_score)].cpu()
        centres, halves = cells[:, :2], cells[:, 2:4] / 2
        return torch.cat([centres - halves, centres + halves], 1).numpy(), cells[:, 4:].numpy()
