"""What folding loses, indexed so that exact search can narrow by it too: punctuation, spacing, capitals and accents.

A gap is a run of ASCII and common symbols, with no small letter or digit. A substring's gaps are parts of the text's.
"""

import string

_BETWEEN_GAPS = (string.ascii_lowercase + string.digits).encode() + bytes(range(128, 256))
# Stand-ins for whitespace, since that separates tokens, and for the first byte of an arrow, a dash and the like.
_GAPS = bytes.maketrans(_BETWEEN_GAPS + b" \n\t\r\f\xe2", b" " * len(_BETWEEN_GAPS) + b"\1\2\3\4\5\6")
_LATER_BYTES = bytes(range(0x80, 0xC0))
_ASCII_CODES = bytes(range(128))


def gaps(text: str) -> str:
    """With spaces for all else."""
    return text.encode(errors="replace").translate(_GAPS, _LATER_BYTES).decode()


def beyond_ascii(text: str) -> set[str]:
    """These characters are indexed one by one, or a Russian text would be a single gap."""
    return set() if text.isascii() else set(text.encode(errors="replace").translate(None, _ASCII_CODES).decode())


def indexed_gaps(passage: str) -> str:
    return " ".join([gaps(passage), *beyond_ascii(passage)])
