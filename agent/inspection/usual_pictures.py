"""What each product's pictures usually look like, for as long as it has no good boards."""

import threading
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, Field

from agent.store.products import Product
from fileio.state_file import BackgroundStateFile, VersionedState
from models.folder import Manifest
from models.image_quality import Appearance, Usual

FIRST_RUN = 8
_LONGEST_RUN = 64


@dataclass
class AppearanceLearner:
    """Learns one product's limits from its first steady run of pictures, and then keeps them.

    Limits that went on following the pictures would come to accept a lens that stays covered.
    """

    usual: Usual | None = None
    _run: list[Appearance] = field(default_factory=list)
    _needed: int = FIRST_RUN

    def add(self, picture: Appearance) -> None:
        """Take one more picture. Call this only while `usual` is None."""
        self._run.append(picture)
        if len(self._run) == self._needed:
            self.usual, self._run = Usual.of(self._run), []
            # Each try takes more pictures. Where many designs go by one name, a short run would
            # sooner or later agree by chance.
            self._needed = min(2 * self._needed, _LONGEST_RUN)


class _Learnt(BaseModel):
    version: int
    """Of the product's settings."""
    scale: float
    usual: Usual


class _Saved(VersionedState):
    products: dict[str, _Learnt] = Field(default_factory=dict)


class UsualPictures(BackgroundStateFile[_Saved]):
    """Learns and keeps each product's limits. A change of settings or scale starts it anew."""

    def __init__(self, state_dir: Path) -> None:
        super().__init__(state_dir / "usual_pictures.json", _Saved())
        self._learnt = dict(self.value.products)
        self._learners: dict[str, tuple[int, AppearanceLearner]] = {}
        self._lock = threading.Lock()

    def check(self, product: Product, model: Manifest, picture: Appearance, learn: bool) -> None:
        """Raise `UnfitPicture` for one that shows far less than its product's usually do."""
        with self._lock:
            known = self._learnt.get(product.name)
            if known and (known.version, known.scale) == _settings(product, model, known.usual):
                known.usual.check(picture)
            elif learn:
                self._learn(product, model, picture)

    def forget(self, name: str) -> None:
        """Learn this product's pictures again, as after a change of camera or light."""
        with self._lock:
            self._learnt.pop(name, None)
            self._learners.pop(name, None)
            self.change(products=dict(self._learnt))

    def _learn(self, product: Product, model: Manifest, picture: Appearance) -> None:
        version, learner = self._learners.get(product.name, (None, AppearanceLearner()))
        learner = learner if version == product.version else AppearanceLearner()
        self._learners[product.name] = product.version, learner
        learner.add(picture)
        if usual := learner.usual:
            version, scale = _settings(product, model, usual)
            self._learnt[product.name] = _Learnt(version=version, scale=scale, usual=usual)
            del self._learners[product.name]
            self.change(products=dict(self._learnt))


def _settings(product: Product, model: Manifest, usual: Usual) -> tuple[int, float]:
    """What the measures depend on. Sharpness is measured at the working scale."""
    return product.version, product.scale or model.scale_for(usual.size_wh)
