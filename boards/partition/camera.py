"""A different camera for each site. It changes colour, light and focus, and moves no box."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from boards.images import Image, decode_image, encode_image, read_bytes
from boards.samples import Sample
from fileio.atomic import write_atomically


@dataclass(frozen=True)
class Camera:
    """One site's simulated camera: its colour cast, gamma, vignetting, blur and noise."""

    gains_bgr: tuple[float, ...]
    gamma: float
    vignette: float
    blur: float
    noise: float

    @classmethod
    def of_site(cls, site: int, seed: int, strength: float = 1.0) -> "Camera":
        rng = np.random.default_rng([seed, site, 7])
        gains = np.exp(strength * (rng.uniform(-0.25, 0.25) + rng.uniform(-0.25, 0.25, 3)))
        gamma = float(np.exp(strength * rng.uniform(-0.35, 0.35)))
        vignette, blur, noise = (strength * rng.random(3) * [0.35, 1.2, 6]).tolist()
        return cls(tuple(gains.tolist()), gamma, vignette, blur, noise)

    def photograph(self, image: Image, seed: int) -> Image:
        curve = (255 * np.linspace(0, 1, 256) ** self.gamma).astype(np.float32)
        down, across = (np.linspace(-1, 1, side, dtype=np.float32) ** 2 for side in image.shape[:2])
        light = 1 - self.vignette * (down[:, None] + across) / 2
        picture = curve[image] * light[..., None] * np.array(self.gains_bgr, np.float32)
        grain = np.random.default_rng(seed).standard_normal(image.shape, np.float32)
        soft = cv2.GaussianBlur(picture, (0, 0), max(self.blur, 0.01))
        return np.clip(soft + grain * self.noise, 0, 255).astype(np.uint8)

    def retake(self, sample: Sample, folder: Path) -> Sample:
        """The board and its golden board as this camera sees them, saved under `folder`."""
        golden = self._saved(sample.golden, folder) if sample.golden else None
        return replace(sample, image=self._saved(sample.image, folder), golden=golden)

    def _saved(self, source: Path, folder: Path) -> Path:
        data = read_bytes(source)
        digest = hashlib.sha256(repr(self).encode() + data).hexdigest()[:16]
        target = folder / digest / f"{source.stem}.jpg"
        if not target.exists():
            picture = self.photograph(decode_image(data, str(source)), int(digest, 16))
            write_atomically(target, encode_image(picture, ".jpg", 95))
        return target
