"""How many requests a token may make."""

import time
from collections.abc import Callable


class RateLimit:
    """A bucket for each token, which holds a minute's worth of requests and refills evenly."""

    def __init__(self, per_minute: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.per_minute = per_minute
        self._clock = clock
        self._buckets: dict[int | str, tuple[float, float]] = {}

    def take(self, token: int | str) -> float:
        """Count a request and return 0, or return the seconds until one is allowed."""
        now, per_second = self._clock(), self.per_minute / 60
        left, since = self._buckets.get(token, (self.per_minute, now))
        left = min(self.per_minute, left + (now - since) * per_second)
        if left < 1:
            return (1 - left) / per_second
        self._buckets[token] = left - 1, now
        return 0
