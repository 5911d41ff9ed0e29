"""Decides which part of an edit waits for a proof, as the baselines that the edit leaves."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from agent.store.baselines import Baseline
from agent.store.product_edit import ProductEdit
from agent.store.products import Product

Views = Mapping[str, Product]


def baselines_after(
    edit: ProductEdit,
    baselines: Mapping[str, Baseline],
    before: Views,
    after: Views,
    has_faults: Callable[[Iterable[str]], bool],
) -> dict[str, Baseline]:
    """All baselines once an edit has turned the station's views from `before` into `after`."""
    edited = {view.name: view for view in (*map(before.__getitem__, edit.removed), *edit.saved)}
    owners = {view.owner for view in edited.values()}
    result = {
        name: one
        for name, one in baselines.items()
        if one.settings.owner not in owners and name not in edited
    }
    for owner in owners:
        own = {name: one for name, one in baselines.items() if one.settings.owner == owner}
        old, new = ({k: v for k, v in all_.items() if v.owner == owner} for all_ in (before, after))
        result |= _of_one_product(edit, own, old, new, has_faults)
    return result


def _of_one_product(
    edit: ProductEdit,
    baselines: Mapping[str, Baseline],
    before: Views,
    after: Views,
    has_faults: Callable[[Iterable[str]], bool],
) -> dict[str, Baseline]:
    proved, removed = {name: Baseline(view) for name, view in before.items()}, {}
    for name, one in baselines.items():
        comes_back = name in after or (one.is_imported and not before)
        if one.is_removed and not comes_back:
            removed[name] = one
        elif edit.is_restore or not one.is_removed:  # a new product may take a removed one's name
            proved[name] = replace(one, is_removed=False)
    if not (any(one.settings.critical for one in proved.values()) or has_faults(proved)):
        return removed
    if not after:
        return removed | {name: replace(one, is_removed=True) for name, one in proved.items()}
    if edit.views_wait:
        proved = {name: replace(one, is_imported=True) for name, one in proved.items()}
    else:
        for name in edit.removed:
            if not (one := proved.pop(name)).is_added:
                removed[name] = replace(one, is_removed=True, is_imported=False)
    return removed | _waiting(proved, after)


def _waiting(proved: Mapping[str, Baseline], saved: Views) -> dict[str, Baseline]:
    """The baselines that the saved views differ from. Those of an import stay or go together."""
    if any(one.is_imported for one in proved.values()):
        added = {k: Baseline(view, is_imported=True, is_added=True) for k, view in saved.items()}
        proved = added | {name: one for name, one in proved.items() if not one.is_added}

    def waits(name: str, one: Baseline) -> bool:
        if one.is_added or name not in saved:
            return True
        # Settings that were never taught caught nothing, so no change to them can lose anything.
        return one.differs_from(saved[name]) and not one.settings.is_untaught

    waiting = {name for name, one in proved.items() if waits(name, one)}
    return {
        name: replace(one, is_stopped=one.is_stopped or saved.get(name, one.settings).is_untaught)
        for name, one in proved.items()
        if name in waiting or (waiting and one.is_imported)
    }
