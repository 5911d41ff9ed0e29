"""How a lot is matched in any case, and in any script."""

# A row that is older than `folded_lot` has one only if its lot is not ASCII, which NOCASE folds.
# SQLite takes the index `boards_by_lot` only if its expression and condition are spelt out.
_MATCHES = "ifnull(folded_lot, lot) COLLATE NOCASE = fold_case({}) AND lot != ''"


def is_of_lot(parameter: str) -> str:
    """The condition on the boards table that a board is of the lot in an SQL `parameter`."""
    return _MATCHES.format(parameter)
