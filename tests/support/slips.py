"""The ways in which the two views of a board slip.

Each gives the pictures that come while board 0 is in the station, and then while board 1 is.
"""

TOP, BOTTOM, NEXT_TOP, NEXT_BOTTOM = (0, "top"), (0, "bottom"), (1, "top"), (1, "bottom")
NEXT = [NEXT_TOP, NEXT_BOTTOM]
SLIPS = {
    "lost top": ([BOTTOM], NEXT),
    "lost bottom": ([TOP], NEXT),
    "late top": ([BOTTOM], [TOP, *NEXT]),
    "later top": ([BOTTOM], [NEXT_TOP, TOP, NEXT_BOTTOM]),
    "late bottom": ([TOP], [BOTTOM, *NEXT]),
    "later bottom": ([TOP], [NEXT_TOP, BOTTOM, NEXT_BOTTOM]),
    "latest bottom": ([TOP], [*NEXT, BOTTOM]),
    "repeated top": ([TOP, TOP, BOTTOM], NEXT),
    "repeated bottom": ([TOP, BOTTOM, BOTTOM], NEXT),
    "swapped": ([BOTTOM, TOP], NEXT),
}
