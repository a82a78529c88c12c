"""The size of what a request holds beside its stored messages."""

import json
from collections.abc import Sequence

from ...clients.messages.attachments import without_attachments
from ...compaction.tokens import estimate_tokens


def estimate(values: Sequence[object]) -> int:
    """The tokens of JSON values, such as messages, a prompt or a tool's schema. Images count as images."""
    if not values:
        return 0
    return estimate_tokens(json.dumps(without_attachments({"content": list(values)}), ensure_ascii=False, default=str))
