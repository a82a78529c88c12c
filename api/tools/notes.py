"""Forwards the imports of `data/`."""

from ..history.notes import check_path as check_path
