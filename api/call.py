"""Forwards the imports of `data/`."""

from .calls.call import Call as Call
from .calls.call import check_name as check_name
