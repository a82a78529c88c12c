"""Forwards the imports of `data/`."""

from ..history.items import no_such_item as no_such_item
