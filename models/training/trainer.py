"""A detector, its optimiser and its boards, ready for the training loop."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np
import torch

from boards.samples import Sample
from models.detector.detector import Detector
from models.detector.torch_runtime import TorchRuntime
from models.errors import ModelError
from models.folder import Weights
from models.framing import TWO_PASS, Framing
from models.networks.architectures import architecture_named
from models.networks.building import build_network, weights_of
from models.training.batches import crop_batches
from models.training.loop import Hook, OnStep, optimizer_state_of, restore_optimizer, run_steps
from models.training.loss import DetectionLoss
from models.training.optimizers import OptimizerName, make_optimizer
from models.training.pool import BoardPool
from models.training.rehearsal import Rehearsal
from models.training.sizing import choose_cropping

_MAX_GRADIENT_NORM = 20.0


class Trainer:
    """Trains a detector on `samples`. `planned_steps` says how much it rehearses."""

    def __init__(
        self,
        weights: Weights,
        architecture: str,
        classes: Sequence[str],
        samples: Sequence[Sample],
        *,
        scale: float,
        framing: Framing = TWO_PASS,
        seed: int | Sequence[int],
        planned_steps: int = 0,
        hold_absent_classes: bool = False,
        optimizer: OptimizerName = "muon",
        momentum: float = 0.9,
        optimizer_state: Weights | None = None,
        device: str = "cpu",
    ) -> None:
        _check_classes(samples, classes)
        shape = architecture_named(architecture)
        network = build_network(architecture, len(classes), weights)
        self._network = network.to(torch_device(device), memory_format=torch.channels_last)
        loss = DetectionLoss(self._network, shape.head_rows(classes))
        self._optimizer = make_optimizer(self._network, optimizer, momentum)
        restore_optimizer(self._network, self._optimizer, optimizer_state or {})
        rows = shape.head_classes(classes)
        self.detector = Detector(TorchRuntime(self._network), rows, shape.stride, framing)
        rng = np.random.default_rng(seed)
        samples = framing.with_scales(samples)
        pool = BoardPool(samples, scale, rng, shape.takes_golden, two_pass=framing.is_two_pass)
        cropping = choose_cropping(shape, framing, samples, scale)
        rehearsal = Rehearsal(shape, classes, samples, planned_steps, rng, hold_absent_classes)
        self._batches = crop_batches(pool, rehearsal, self.detector, cropping, rng)
        self._loss = rehearsal.added_to(loss, self._network, self._batches)

    def run(
        self, rates: Iterable[float], hook: Hook | None = None, on_step: OnStep | None = None
    ) -> list[float]:
        """Take one step for each learning rate, and return the losses."""
        return run_steps(
            self._network,
            self._loss,
            self._batches,
            self._optimizer,
            rates,
            hook,
            on_step,
            _MAX_GRADIENT_NORM,
        )

    @property
    def weights(self) -> Weights:
        return weights_of(self._network)

    @property
    def optimizer_state(self) -> Weights:
        return optimizer_state_of(self._network, self._optimizer)


def use_threads(threads: int) -> None:
    """Set this process's threads for training."""
    torch.set_num_threads(threads)
    cv2.setNumThreads(1)  # Crops are too small to gain from more.


def torch_device(name: str) -> torch.device:
    """The device that `--device` names. Raises `ModelError` if there is none such."""
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise ModelError(f"unknown device {name!r}: use cpu, cuda or cuda:N") from error
    if device.type not in ("cpu", "cuda"):
        raise ModelError(f"unsupported device {name!r}: use cpu, cuda or cuda:N")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ModelError(f"device {name!r} was asked for, but PyTorch finds no such CUDA device")
    return device


def _check_classes(samples: Sequence[Sample], classes: Sequence[str]) -> None:
    for sample in samples:
        if unknown := sorted(set(sample.boxes.labels) - set(classes)):
            raise ModelError(f"{sample.image}: the model has no class called {unknown[0]!r}")
