"""Moved to `api/data/preview_wording.py`."""

from ...api.data.preview_wording import describe as describe
