"""Painted faults on the drawn products of `references`, and made-up examples for the sums."""

import numpy as np

from boards.synthetic.unnamed import paint_fault
from models.classifier import FEATURES, VARIANTS, Examples
from models.classifier.features import UNIT
from tests.support.references import bare, photo, pose_of


def faulty(kind, seed, **product):
    """A photo of a board with one fault, and the fault's box in it."""
    board, fault = paint_fault(bare(**product)[0], kind, seed)
    return photo(board, seed), fault.warped(pose_of(seed))


def made_up(labels, seed=0, noise=0.6):
    """Examples that scatter around a direction of their label's own."""
    rng = np.random.default_rng(seed)
    means = [np.random.default_rng(list(label.encode())).normal(size=FEATURES) for label in labels]
    vectors = np.reshape(means, (-1, 1, FEATURES)) + rng.normal(
        0, noise, (len(labels), 1, FEATURES)
    )
    vectors = vectors + rng.normal(0, noise / 2, (len(labels), VARIANTS, FEATURES))
    vectors[..., -1] = 0
    vectors *= UNIT / np.linalg.norm(vectors, axis=2, keepdims=True)
    return Examples(vectors.round().astype(np.int16), tuple(labels))
