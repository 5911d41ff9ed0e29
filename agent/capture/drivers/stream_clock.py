"""When a stream's frames were exposed. They may arrive much later, after a stall or in a queue."""

from collections import deque

import numpy as np

_WARM_UP_SECONDS, _WARM_UP_FRAMES = 0.6, 3
_DRIFT = 1.002
"""The camera's clock may be this much slower than the station's."""
_AT_PACE, _LEEWAY = 0.9, 1.2
"""Frames that come at the usual pace make up for dropped ones. Those that rush in are old."""
_STALL = 3


class StreamClock:
    """Follows one connection.

    A frame was exposed no later than it arrived, and no later than one step after the frame
    before. The step comes from the stream's timestamps, or else from its usual pace. A delay that
    is there from the start cannot be seen this way: `source.delay_seconds` covers that.
    """

    def __init__(self) -> None:
        self._intervals: deque[float] = deque(maxlen=100)
        self._first = self._received = self._exposed = 0.0
        self._timestamp: float | None = None
        self._frames = 0

    def exposed(self, received: float, timestamp: float | None) -> float | None:
        """When a frame was exposed, on the clock of `received`.

        It is None for the first frames, whose age cannot be told.
        """
        before, self._timestamp = self._timestamp, timestamp
        interval, self._received = received - self._received, received
        self._frames += 1
        if self._frames == 1:
            self._first = received
        # FFmpeg first hands over, all at once, what it read while it was probing the stream.
        elif received - self._first > _WARM_UP_SECONDS / 2:
            self._intervals.append(interval)
        if received - self._first < _WARM_UP_SECONDS or len(self._intervals) < _WARM_UP_FRAMES:
            self._exposed = received
            return None
        if before is not None and timestamp is not None and timestamp > before:
            step = _DRIFT * (timestamp - before)
        else:
            period = self._period()
            step = period * (_LEEWAY if interval >= _AT_PACE * period else 1)
        self._exposed = min(received, self._exposed + step)
        return self._exposed

    def _period(self) -> float:
        intervals = np.array(self._intervals)
        return float(intervals[intervals <= _STALL * np.quantile(intervals, 0.75)].mean())
