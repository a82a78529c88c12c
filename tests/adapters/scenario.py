"""A scripted model that belongs to no framework, and checks every request that it gets.

A driver is a module with:
- `REQUEST_TYPE`, the provider SDK's type for one message;
- `WAYS`, those of the ways in `test_scenario.py` that its framework has;
- `run(script, prompt, way, **options)`, which builds an agent with the tool `read_log` and the adapter for the thread
  `THREAD`, runs it to its end and returns its answer. The agent's model passes each request to `script.answer`.
"""

import json
from collections import Counter
from dataclasses import dataclass, field
from itertools import count

from rethread.clients.messages.reading import read_message
from rethread.compaction.tokens import estimate_tokens
from tests.clients.messages.request_types import conforms

THREAD = "audit"
CONTEXT_WINDOW = 12_000
FACT = "rollback token zx-48211"

_call_numbers = count(1)


class ModelDownError(Exception):
    pass


@dataclass
class Call:
    tool: str
    arguments: dict
    id: str = field(default_factory=lambda: f"call_{next(_call_numbers)}")


def read_log(number: int) -> str:
    """Read one of the logs."""
    lines = [f"log {number} line {line}: all is well" for line in range(200)]
    return "\n".join([*lines[:100], FACT, *lines[100:]] if number == 0 else lines)


class Script:
    """`model` is a generator that is sent each request's text. It yields an answer, a list of calls, or an error."""

    def __init__(self, model, request_type, saved=None):
        self.saved = {} if saved is None else saved  # for the framework's own persistence, which outlasts a restart
        self.requests = []
        self._model = model
        self._request_type = request_type
        next(model)

    def answer(self, messages, tool_names):
        assert {"read_log", "search_history", "record_decision"} <= set(tool_names)
        assert_valid(messages, self._request_type)
        self.requests.append(json.dumps(messages, ensure_ascii=False))
        assert estimate_tokens(self.requests[-1]) < CONTEXT_WINDOW
        if isinstance(reply := self._model.send(self.requests[-1]), Exception):
            raise reply
        return reply


def assert_valid(messages, request_type):
    """Each has its provider's type, each call is made once and then answered, and the model does not speak last."""
    assert [message for message in messages if not conforms(message, request_type)] == []
    items, waiting = [item for message in messages for item in read_message(message)], set()
    for item in items:
        if item.kind == "call":
            waiting.add(item.call_id)
        elif item.kind == "result":
            waiting.remove(item.call_id)
        elif item.role == "user":
            assert not waiting
    assert not waiting
    assert set(Counter(item.call_id for item in items if item.kind == "call").values()) <= {1}
    assert sum(item.text.startswith("[Rethread hint]") for item in items if item.kind == "message") <= 1
    assert items[-1].role != "assistant"
