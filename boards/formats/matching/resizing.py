"""Images that are not the size that their labels were drawn at."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from boards.formats.entries import Mark, ParseError
from boards.formats.matching.fitting import Fitted, ImageShape, OutsideImage, fit

SizeWh = tuple[int, int]

_ROUNDING_PX = 2
_CHANCE = 0.05
_FEWEST_MISFITS, _SHARE_OF_MISFITS = 2, 0.25


class SizeCheck:
    """Fits boxes to their images, and then judges all the images of one size together.

    One image's boxes may fit the wrong size by luck. Those of a whole set hardly do.
    """

    def __init__(self) -> None:
        self._images: dict[tuple[SizeWh | None, SizeWh], list[str]] = defaultdict(list)
        self._misfits: Counter[tuple[SizeWh | None, SizeWh]] = Counter()
        self._scaled: dict[tuple[SizeWh, SizeWh], list[bool]] = defaultdict(list)
        """For each box that was scaled, whether it would fit the image unscaled too."""

    def fit(
        self, image: str, marks: Sequence[Mark], stated: SizeWh | None, frame: ImageShape
    ) -> Fitted:
        """The boxes in the image's pixels. Raises `ParseError` where their place is in doubt."""
        actual = frame.size_wh
        in_pixels = not all(mark.relative for mark in marks)
        if not marks or stated == actual or not (stated or in_pixels):
            return fit(marks, frame)
        try:
            if stated:
                fitted = self._fit_resized(marks, stated, frame, in_pixels)
            else:
                fitted = fit(marks, frame)
        except OutsideImage:
            self._misfits[stated, actual] += 1
            raise
        self._images[stated, actual].append(image)
        return fitted

    def doubtful(self) -> Iterator[tuple[str, str]]:
        """Each image whose boxes fitted, though its set shows them to be for another size."""
        for (stated, actual), images in self._images.items():
            if cause := self._doubt(stated, actual, len(images)):
                yield from ((image, cause) for image in images)

    def _fit_resized(
        self, marks: Sequence[Mark], stated: SizeWh, frame: ImageShape, in_pixels: bool
    ) -> Fitted:
        actual = width, height = frame.size_wh
        sizes = _sizes(stated, actual)
        if in_pixels and frame.orientation >= 5:
            fitted = fit(marks, frame)
            fitted.mends.insert(
                0, ParseError(f"{sizes}; the boxes are turned as its EXIF data says")
            )
            return fitted
        if abs(stated[0] * height - stated[1] * width) > _ROUNDING_PX * max(*stated, *actual):
            raise ParseError(f"{sizes}, so it may have been cropped, padded or turned")
        if not in_pixels:
            return fit(marks, frame)
        try:
            drawn = fit(marks, ImageShape(stated))
        except OutsideImage as error:
            raise OutsideImage(f"{error.cause} ({sizes})", error.where) from None
        self._scaled[stated, actual] += (box[2] <= width and box[3] <= height for box in drawn.xyxy)
        x, y = width / stated[0], height / stated[1]
        return replace(
            drawn,
            xyxy=[(x1 * x, y1 * y, x2 * x, y2 * y) for x1, y1, x2, y2 in drawn.xyxy],
            mends=[ParseError(f"{sizes}; the boxes are scaled with it"), *drawn.mends],
        )

    def _doubt(self, stated: SizeWh | None, actual: SizeWh, fitting: int) -> str | None:
        misfits = self._misfits[stated, actual]
        if stated is None:
            if misfits < max(_FEWEST_MISFITS, _SHARE_OF_MISFITS * (misfits + fitting)):
                return None
            return (
                f"{misfits:,} other images of its size have boxes outside them, so all may have "
                "been resized since they were labelled"
            )
        # Boxes that were drawn on a larger picture do not all keep to its top left corner.
        fit_unscaled = self._scaled[stated, actual]
        chance = min(math.prod(actual) / math.prod(stated), 1) ** len(fit_unscaled)
        if misfits or (all(fit_unscaled) and chance < _CHANCE):
            return f"{_sizes(stated, actual)}, yet the set's boxes seem to be scaled already"
        return None


def _sizes(stated: SizeWh, actual: SizeWh) -> str:
    return "its label gives the size {}x{}, but the image is {}x{}".format(*stated, *actual)
