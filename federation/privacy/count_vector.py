"""An evaluation report as integers that add up. `federation.wire` describes the report."""

import json
from collections.abc import Sequence

import numpy as np

from federation.errors import FederationError
from federation.privacy.primitives import Words

BINS = 50
SIZE_COUNTS = 208
_MODELS = ("candidate", "release")
_A_CLASS = 1 + 2 * BINS


class CountVector:
    """A one for each site, the defects by size, then each model's boards and counts by class."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes = classes
        self.size = self.wide = 1 + SIZE_COUNTS + len(_MODELS) * (1 + len(classes) * _A_CLASS)

    def encode(self, report: bytes) -> Words:
        table = json.loads(report)
        counts = [1, *table.get("sizes", [0] * SIZE_COUNTS)]
        for model in map(table.get, _MODELS):
            counts.append(model["boards"])
            for row in map(model["classes"].get, self._classes):
                counts += [row["defects"], *row["true"], *row["false"]] if row else [0] * _A_CLASS
        return np.array(counts, np.uint32)

    def decode(self, total: Words, sites: int) -> bytes:
        """The report of all the sites' boards together."""
        if total[0] != sites:
            raise FederationError("the sum is garbled: a site did not mask as it should")
        sizes, scores = np.split(total[1:], [SIZE_COUNTS])
        report = {"sizes": sizes.tolist()}
        for model, counts in zip(_MODELS, scores.reshape(len(_MODELS), -1), strict=True):
            rows = zip(self._classes, counts[1:].reshape(-1, _A_CLASS).tolist(), strict=True)
            classes = {
                name: {"defects": row[0], "true": row[1 : 1 + BINS], "false": row[1 + BINS :]}
                for name, row in rows
                if any(row)
            }
            report[model] = {"boards": int(counts[0]), "classes": classes}
        return json.dumps(report).encode()
