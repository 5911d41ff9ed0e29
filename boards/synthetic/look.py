"""What a site's boards are made of and how its camera sees them. Colours are BGR."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Colour = NDArray[np.float32]

# Colour over copper, and how often a look has it.
_MASKS = {
    "deep green": ((18, 92, 4), 0.36),
    "green": ((60, 140, 35), 0.2),
    "blue": ((165, 85, 15), 0.1),
    "red": ((40, 35, 180), 0.08),
    "black": ((58, 56, 55), 0.05),
    "purple": ((125, 45, 95), 0.03),
    "yellow": ((40, 175, 205), 0.03),
    "white": ((222, 226, 228), 0.02),
    "bare copper": ((85, 130, 200), 0.03),
    "line scan": ((0, 0, 0), 0.1),
}
_TIN, _GOLD, _COPPER = (135, 135, 148), (85, 165, 200), (95, 130, 190)


@dataclass(frozen=True, eq=False)
class Look:
    """The colours of a synthetic board, and the light and camera that it is seen with."""

    name: str
    trace: Colour
    laminate: Colour
    finish: Colour
    ink: Colour
    conveyor: Colour
    hole: Colour
    relief_xy: tuple[float, float]
    """Which way, and how strongly, copper edges catch the light."""
    glare: float
    blur: float
    noise: float
    tented_vias: bool

    @property
    def binarised(self) -> bool:
        return self.name == "line scan"

    @classmethod
    def random(cls, seed: int, name: str | None = None) -> "Look":
        """A look with a random solder mask, or with the one named, such as "blue"."""
        rng = np.random.default_rng([seed, 2])
        drawn = str(rng.choice(list(_MASKS), p=[share for _, share in _MASKS.values()]))
        name = name or drawn

        def near(colour: tuple[int, int, int], spread: float) -> Colour:
            tint = rng.uniform(1 - spread, 1 + spread) * rng.uniform(0.93, 1.07, 3)
            return np.clip(np.array(colour) * tint + rng.uniform(-4, 4, 3), 0, 255).astype("f")

        trace = near(_MASKS[name][0], 0.22)
        contrast = rng.uniform(0.78, 0.88) if name == "white" else rng.uniform(0.36, 0.76)
        conveyor = near((140, 138, 150), 0.45) if rng.random() < 0.75 else near((35, 35, 35), 0.6)
        finish = near((_TIN, _TIN, _TIN, _GOLD, _COPPER)[rng.integers(5)], 0.3)
        angle, strength = rng.uniform(0, 2 * np.pi), rng.uniform(0, 1) ** 2
        return cls(
            name=name,
            trace=trace,
            laminate=(trace * contrast * rng.uniform(0.85, 1.1, 3)).astype("f"),
            finish=finish,
            ink=near((30, 30, 30) if name in ("white", "yellow") else (195, 200, 185), 0.22),
            conveyor=conveyor,
            hole=conveyor * np.float32(rng.uniform(0.55, 1.1)),
            relief_xy=(strength * np.cos(angle), strength * np.sin(angle)),
            glare=rng.uniform(0.1, 1),
            blur=rng.uniform(0.35, 1.15),
            noise=rng.uniform(0.4, 3.5),
            tented_vias=rng.random() < 0.6,
        )
