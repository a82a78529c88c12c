"""A window's messages: each as it was given where its API would take that back, else as plain text."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from ...storage.records import Dialect, Item, NewItem
from .reading import Message, is_gemini, read_message
from .shapes import StoredMessage
from .signatures import signed_blocks
from .steps import Step, steps_of
from .tool_outputs import Cuts, may_be_cut, shorten_outputs


def dialect_after(dialect: Dialect | None, messages: Iterable[Mapping[str, Any]]) -> Dialect | None:
    """A thread's dialect once it has these messages. `text` lasts, since a model does not sign every step."""
    for message in messages:
        if is_gemini(message):
            dialect = "gemini"
        elif any(signed_blocks(message)):
            dialect = "text"
        elif dialect == "gemini" and message.get("role") == "assistant":  # the loop has moved to another API
            dialect = None
    return dialect


def text_message(role: str, text: str, dialect: Dialect | None = None) -> Message:
    if dialect == "gemini" and role in ("user", "assistant"):
        return {"role": "model" if role == "assistant" else role, "parts": [{"text": text}]}
    return {"role": role, "content": text}


class Writer(Struct, frozen=True, kw_only=True):
    dialect: Dialect | None
    cuts: Cuts
    shows_signatures: bool
    original: Callable[[int], Message | None]  # by a shape's key: the message before redaction, if it is still known
    after_records: str  # a user message, for where an API would not take the assistant's words

    def current(self, items: Sequence[Item]) -> list[Message]:
        """Of a window that is still open, where a call may yet get its result."""
        return self._write(items, is_open=True)

    def kept(self, items: Sequence[Item]) -> list[Message]:
        """Of earlier windows."""
        return self._write(items, is_open=False)

    def _write(self, items: Sequence[Item], *, is_open: bool) -> list[Message]:
        messages: list[Message] = []
        ends_on_record = False
        for step in steps_of(items):
            given = self._as_given(step) if is_open or step.is_complete else None
            if given and ends_on_record and step.side == "model":
                messages.append(text_message("user", self.after_records, self.dialect))
            told = _to_tell(step, is_open=is_open)
            written = given or list(self._as_text(step, told))
            ends_on_record = not given and any(item.kind == "result" for item in told) if written else ends_on_record
            messages += written
        if ends_on_record and is_open:
            messages.append(text_message("user", self.after_records, self.dialect))
        return messages

    def _as_given(self, step: Step) -> list[Message] | None:
        if not self.shows_signatures and self.dialect in ("text", "gemini"):
            return None
        messages = []
        for stored in step.messages:
            message = self._original(stored) or (stored.outline and stored.rebuilt())
            if not message or (not self.shows_signatures and any(signed_blocks(message))):
                return None
            changing = {item.id for item in stored.items if item.id in self.cuts.planned}
            if changing and not changing <= {item.id for item in may_be_cut(message, stored.items)}:
                return None
            shorten_outputs(message, stored.items, self.cuts)
            messages.append(message)
        return messages

    def _as_text(self, step: Step, told: Sequence[Item]) -> Iterator[Message]:
        """A call and its output are told by the assistant, so that a tool never speaks as the user."""
        unredacted = {item.id: new for stored in step.messages for item, new in self._read_again(stored)}
        calls = {step.results[item.id].id: item for item in step.items if item.id in step.results}
        for item in told:
            text = self.cuts.apply(unredacted.get(item.id, item).text, item)
            if item.kind in ("call", "result"):
                what = f"{item.kind} #{item.id}" + f" of {item.tool}" * bool(item.tool)
                if call := calls.get(item.id):
                    given = unredacted.get(call.id, call).arguments
                    arguments = given if isinstance(given, str) else msgspec.json.encode(given).decode()
                    what = f"call #{call.id}: {call.tool}({arguments})"
                outcome = "failed" if item.failed else "returned"
                yield text_message("assistant", f"[Record of {what}. The tool {outcome}:]\n{text}", self.dialect)
            elif text.strip():
                yield text_message(item.role if item.kind == "message" else "user", text, self.dialect)

    def _original(self, stored: StoredMessage) -> Message | None:
        return stored.shape and self.original(stored.shape.key)

    def _read_again(self, stored: StoredMessage) -> Iterable[tuple[Item, NewItem]]:
        read = read_message(original) if (original := self._original(stored)) else []
        return zip(stored.items, read, strict=True) if len(read) == len(stored.items) else ()


def _to_tell(step: Step, *, is_open: bool) -> list[Item]:
    """An open window has lost nothing yet, so there a result needs no call, nor a call that the API ran a result."""
    answers = {result.id for result in step.results.values()}
    last_other = max((item.id for item in step.items if item.kind != "call"), default=0)

    def is_told(item: Item) -> bool:
        if item.kind == "call":  # the model went on from it, so it awaits no result
            return is_open and item.call_id is None and item.id not in step.results and item.id < last_other
        return item.kind != "thinking" and (item.kind != "result" or is_open or item.id in answers)

    return list(filter(is_told, step.items))
