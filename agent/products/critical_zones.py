"""Makes a critical zone from a box that was drawn, or from a part's designator."""

from dataclasses import replace

import numpy as np

from agent.store import Store
from agent.store.placements import stored_placements
from agent.store.products import CriticalZone, Product, Zone
from boards.errors import DataError
from models.reference import Reference
from models.reference.critical import critical_limits

_REACH_MM = 1.0, 10.0


def critical_zone(
    product: Product, store: Store, reference: Reference | None, xyxy: Zone | None, designator: str
) -> CriticalZone:
    """The zone in this box, or else around this part. Raises `DataError`.

    A new one takes its limits from the product's `reference`, and one that exists keeps its own.
    """
    zone = CriticalZone(xyxy or _around(designator, product, store), designator)
    if zone in product.critical:
        return product.critical[product.critical.index(zone)]
    if reference is None:
        raise DataError(f"teach {product.name} from good boards before marking a critical zone")
    return replace(zone, limits=critical_limits(reference.data.calibration))


def _around(designator: str, product: Product, store: Store) -> Zone:
    """A pick-and-place file gives no sizes, so the zone reaches to the nearest other part."""
    parts = stored_placements(store.images.state_dir, product.placements)
    if not (parts and product.geometry):
        raise DataError(
            "a zone needs a box, or the product a known length and a pick-and-place file"
        )
    names = [part.designator.casefold() for part in parts]
    if designator.casefold() not in names:
        raise DataError(f"the pick-and-place file has no part {designator!r}")
    centres = np.array([(part.x_mm, part.y_mm) for part in parts])
    centre = centres[names.index(designator.casefold())]
    distances = np.linalg.norm(centres - centre, axis=1)
    reach = np.clip(distances[distances > 0].min(initial=np.inf), *_REACH_MM)
    corners = product.geometry.to_pixels([centre - reach, centre + reach])
    left, top, right, bottom = np.sort(corners, axis=0).clip(0).round(1).ravel().tolist()
    if right <= left or bottom <= top:
        raise DataError(f"{designator} lies outside the picture; check the known length's origin")
    return left, top, right, bottom
