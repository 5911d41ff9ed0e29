"""The rounds whose training is not in a model, because the global model was reset after them."""

from federation.wire.fields import MAX_LOST_SPANS, LostRounds


def after_reset(lost: LostRounds, trained_to: int | None, last_round: int) -> LostRounds:
    """What is lost when training goes on, after `last_round`, from a model of an earlier round.

    That model has the `lost` rounds, and was `trained_to` a round, if that is known.
    """
    if trained_to is None or trained_to >= last_round:
        return lost
    spans = [*lost, (trained_to + 1, last_round)]
    if len(spans) > MAX_LOST_SPANS:  # joining the oldest two can only understate what was learnt
        spans[:2] = [(spans[0][0], spans[1][1])]
    return tuple(spans)


def is_lost(round_number: int, lost: LostRounds) -> bool:
    """Whether a round lies in one of the spans."""
    return any(first <= round_number <= last for first, last in lost)
