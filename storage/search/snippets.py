"""The stretch of a text that a hit shows."""

_WIDTH = 200


def around(text: str, start: int, end: int) -> tuple[int, str]:
    """The offset and text of a stretch that holds `text[start:end]`, or its beginning."""
    start = max(0, start - max(_WIDTH - (end - start), 0) // 3)
    return start, text[start : start + _WIDTH]
