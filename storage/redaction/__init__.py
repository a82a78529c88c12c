"""Replacing the secrets in a text with markers, and leaving all else word for word."""

from .scan import redact, redact_across, redact_value

__all__ = ["redact", "redact_across", "redact_value"]
