"""How well a classifier names examples that it has not learnt, with no examples set aside."""

import numpy as np

from models.blas import one_blas_thread
from models.classifier.classifier import Head
from models.classifier.sums import Examples, Sums

_MOST_FOLDS = 40


def names_when_left_out(sums: Sums, examples: Examples) -> list[str | None]:
    """The name that each example gets from `sums`, which hold it, once it is taken out of them.

    Beyond 40 examples several are left out at a time, so that this takes about a second.
    """
    names: list[str | None] = [None] * len(examples)
    # In the order of their labels, so that no fold takes much of one class.
    order = np.argsort(examples.labels, kind="stable")
    with one_blas_thread():
        for first in range(min(len(examples), _MOST_FOLDS)):
            fold = order[first::_MOST_FOLDS]
            if (rest := sums - Sums.of(examples[fold])).names:
                given = Head.of(rest)(examples.vectors[fold, 0]).best()
                for i, name in zip(fold, given, strict=True):
                    names[i] = name
    return names
