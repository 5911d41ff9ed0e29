"""Finding each image's design and its known good board."""

import re
from collections.abc import Sequence

from boards.formats import names

_HRIPCB_NAME = re.compile(r"(\d\d)_[a-z_]+_\d+")


class Goldens:
    """Pairs images with their golden boards, by name.

    `X_temp` is the golden board of `X_test`. In `golden/` or `PCB_USED/`, `A` is that of the images
    `A` and `A_anything`.
    """

    def __init__(self, images: Sequence[str]) -> None:
        self._in_folder: dict[tuple[str, str], str] = {}
        self._templates: dict[str, str] = {}
        tested = (image for image in images if names.stem(image).lower().endswith(names.TESTED))
        with_pairs = set(map(names.folder_of, tested))
        for image in images:
            if names.is_golden(image):
                beside = names.folder_of(names.folder_of(image))
                self._in_folder[beside, names.fold(names.stem(image))] = image
            elif (
                names.stem(image).lower().endswith(names.TEMPLATE)
                and names.folder_of(image) in with_pairs
            ):
                self._templates[names.fold(names.without_image_suffix(image))] = image

    def includes(self, image: str) -> bool:
        template = names.fold(names.without_image_suffix(image)) in self._templates
        return template or names.is_golden(image)

    def of(self, image: str) -> tuple[str, str | None]:
        """The image's design, or "", and its golden board."""
        pair = names.fold(names.without_image_suffix(image)).removesuffix(names.TESTED)
        if template := self._templates.get(pair + names.TEMPLATE):
            return names.folder_of(image).rpartition("/")[2], template
        stem = names.fold(names.stem(image))
        prefix = stem if self._in_folder else ""
        while prefix:
            for folder in names.folders_above(image):
                if golden := self._in_folder.get((folder, prefix)):
                    return names.stem(golden), golden
            prefix = prefix.rpartition("_")[0]
        hripcb = _HRIPCB_NAME.fullmatch(stem)
        return hripcb[1] if hripcb else "", None
