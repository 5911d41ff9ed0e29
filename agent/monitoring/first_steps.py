"""How far a new station has come in setting up its first product."""

from dataclasses import dataclass

from agent.products.qualifier import Qualifier
from agent.products.registry import ProductRegistry
from agent.store import Store
from agent.store.products import Product
from agent.store.search import Search

_SHADOW_SWITCHES = 20


@dataclass(frozen=True)
class FirstSteps:
    """The steps of one product, in their order, each with whether it is done."""

    product: str
    steps: dict[str, bool]


def first_steps(
    store: Store, products: ProductRegistry, qualifier: Qualifier, shadow: bool, has_picture: bool
) -> FirstSteps:
    """Check each step for the product that is being set up. None is done before its teaching."""
    product = _being_set_up(products)
    taught = all(view.reference or view.golden for view in products.views(product.name))
    on_line = taught and product.name == products.active
    outcome = qualifier.status(product.name)["outcome"]
    # A qualification from before the product was taught says nothing about it now.
    qualified = bool(
        taught and outcome and bool(outcome.get("reference")) == bool(product.reference)
    )
    steps = {
        "picture": has_picture,
        "teach": taught,
        "on_line": on_line,
        "shadow": (on_line and shadow) or (taught and _has_run_in_shadow(store, product.name)),
        "qualify": qualified,
        "live": on_line and qualified and not shadow,
    }
    return FirstSteps(product.name, steps)


def _being_set_up(products: ProductRegistry) -> Product:
    """The product on the line once it has good boards, and until then the last one worked on."""
    active = products.get(products.active)
    if active.from_good_boards or active.golden:
        return active
    newest = max(products.all(), key=lambda one: (one.version, one is active))
    return products.get(newest.view_of or newest.name)


def _has_run_in_shadow(store: Store, product: str) -> bool:
    """Whether a board of this product came while shadow mode was on."""
    switches = store.changes.page("shadow", "", 2**63 - 1, _SHADOW_SWITCHES)
    # Switches come newest first, so each one's period ends at the one listed before it.
    ends = [None, *(one.time for one in switches)]
    return any(
        store.boards.search(Search(product=product, since=start.time, until=end), 1)
        for start, end in zip(switches, ends, strict=False)
        if start.after["shadow"]
    )
