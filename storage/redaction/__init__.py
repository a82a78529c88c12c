"""Replacing the secrets in a text with markers, and leaving all else word for word."""

from .json_values import redact_value
from .scan import EDGE_CHARACTERS, completes_secret, redact, redact_across

__all__ = ["EDGE_CHARACTERS", "completes_secret", "redact", "redact_across", "redact_value"]
