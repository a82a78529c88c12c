"""The tools: each is an operation, a description, and a schema made from the operation's signature."""

import inspect
import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from copy import copy
from functools import cached_property
from typing import Annotated, Any

from annotated_types import Ge
from pydantic import BaseModel, ConfigDict, ValidationError, create_model
from pydantic_core import ErrorDetails

from ...compaction.text import shorten
from ...storage.errors import RethreadError
from ...storage.packing import encodable
from .append_history import append_history
from .compact import compact
from .context_status import context_status
from .list_history import list_history
from .read_history import read_history
from .read_note import read_note
from .record_decision import record_decision
from .reply import REPLY_BYTES, Reply, Verbatim
from .search_history import search_history
from .thread_hint import thread_hint
from .write_note import write_note

_ENDLESS = 10**100  # stands for any larger number, which Python may refuse to print in a reply
_SHARED_ARGUMENTS: dict[str, Any] = {
    "thread": (str | None, None),
    "max_bytes": (Annotated[int, Ge(1000)], REPLY_BYTES),
}

Operation = Callable[..., Awaitable[str | Verbatim]]


class Tool:
    """Its operation takes the `call`, the `reply` if it has to fit that, and then the model's arguments."""

    def __init__(self, operation: Operation, description: str, *, writes: bool = False) -> None:
        self.name = operation.__name__
        self._operation = operation
        self.description = description
        self.writes = writes
        self.parameters = dict(inspect.signature(operation).parameters)
        del self.parameters["call"]
        self._takes_reply = self.parameters.pop("reply", None) is not None

    def described(self, description: str) -> "Tool":
        reworded = copy(self)
        reworded.description = description
        return reworded

    async def run(self, reply: Reply, arguments: Mapping[str, Any]) -> str | Verbatim:
        reply.tool = self.name
        reply.arguments = {name: value for name, value in arguments.items() if value != self.parameters[name].default}
        return await self._operation(reply.call, *[reply] * self._takes_reply, **arguments)

    @cached_property
    def _arguments(self) -> type[BaseModel]:
        fields: dict[str, Any] = {
            name: (parameter.annotation, ... if parameter.default is parameter.empty else parameter.default)
            for name, parameter in self.parameters.items()
        }
        config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
        return create_model(self.name, __config__=config, **fields, **_SHARED_ARGUMENTS)

    @cached_property
    def schema(self) -> dict[str, Any]:
        """Types and choices alone: every window pays for each byte, and Codex drops the rest anyway."""
        full = self._arguments.model_json_schema()
        properties = {name: _plain(schema) for name, schema in full["properties"].items()}
        required = {"required": full["required"]} if "required" in full else {}
        return {"type": "object", "properties": properties, **required, "additionalProperties": False}

    def check(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        given = {name: self._as_meant(name, value) for name, value in arguments.items() if value is not None}
        try:
            return dict(self._arguments.model_validate(given))
        except ValidationError as error:
            problems = "; ".join(map(_problem, error.errors(include_input=False)[:3]))
            raise RethreadError(f"{problems}. {self.name} takes: {', '.join(self._arguments.model_fields)}.") from None

    def _as_meant(self, name: str, value: Any) -> Any:
        """Models write `#12` for an id, capitalise choices, and send a list as JSON text."""
        schema = self.schema["properties"].get(name, {})
        if isinstance(value, int):
            return value if abs(value) < _ENDLESS else _ENDLESS if value > 0 else -_ENDLESS
        if not isinstance(value, str):
            return value
        value = encodable(value)
        if schema.get("type") == "array":
            with suppress(ValueError, RecursionError):
                return json.loads(value)
        if schema.get("type") == "integer":
            return value.removeprefix("#")
        return value.strip().lower() if "enum" in schema else value


def _plain(schema: dict[str, Any]) -> dict[str, Any]:
    options = [option for option in schema.get("anyOf", [schema]) if option.get("type") != "null"]
    choices = [choice for option in options for choice in option.get("enum", [option.get("const")]) if choice]
    plain = {"type": options[0]["type"]}
    if plain["type"] == "array":
        plain["items"] = {"type": "object"}
    return plain | ({"enum": choices} if choices else {})


def _problem(error: ErrorDetails) -> str:
    name, *inside = error["loc"]
    where = shorten(str(name), 60) + "".join(f"[{part}]" for part in inside if isinstance(part, int))
    if error["type"] == "extra_forbidden":
        return f"Unknown argument `{where}`"
    return f"`{where}` is required" if error["type"] == "missing" else f"`{where}`: {error['msg']}"


TOOLS = {
    tool.name: tool
    for tool in (
        Tool(
            write_note,
            "Save a note that outlives this context window. Keep checkpoint.md current (goal, what is done, key "
            "facts and ids, next step): it opens your next window. Earlier versions are kept, also after `delete` or "
            "`rename_to`. `scope` project shares a note with the project's other threads; to replace what they "
            "wrote, pass the `version` that you read. In a "
            "chat, save after each milestone, since a full chat can save nothing; leave `thread` out the first "
            "time, then pass the name that you get back to every tool.",
            writes=True,
        ),
        Tool(
            read_note,
            "Read a note. Lines count from 1, both ends included, negatives from the end; `offset` skips "
            "characters. With no path, or one ending in /, lists notes. `scope` project: those that its threads share.",
        ),
        Tool(
            search_history,
            "Search all that was said or seen, also before this context window: messages, tool calls and output, "
            "notes. Use it before you redo work or ask the user again. Ask a question or give a few "
            "distinctive words; `exact` matches a case-sensitive literal. `scope`: thread (default), project or all. "
            "`since` and `until` take a date or an age such as 2h. `failed`: only in calls that failed. read_history "
            "opens a hit's #id at its offset.",
        ),
        Tool(
            read_history,
            "With no `id`, a recap: what the user asked and ruled, what was found and already done, and what is next "
            "(`window` narrows it). Else stored items word for word: one `id` from a character `offset` for `limit` "
            "characters, the range `id` to `to_id`, or `around` items on each side. On any tool, `max_bytes` raises "
            "the reply's cap from 10000 to at most 40000.",
        ),
        Tool(
            list_history,
            "List this thread's windows and related threads; with `window`, `role` or `tool`, its items (role "
            '"decision": the ledger). `file`: each change to it in this project, with diff and request. `failed`: '
            "calls that failed. Else `scope` project or all lists recent threads, and with `since` what each did: "
            "start there when the user wants to continue an earlier task or chat.",
        ),
        Tool(
            append_history,
            "Store messages ({role, content}, or in any model API's shape) word for word, in a chat or your own "
            "agent loop; coding clients are captured without it. A repeated `key` stores nothing twice. "
            "`used_tokens` is the window's total with these messages, `context_window` its size.",
            writes=True,
        ),
        Tool(
            record_decision,
            "Record what the user decided, so that it holds in every later window, above all when they cancel or "
            "change something. cancel_goal drops the goal; replace_solution keeps it and changes the approach; "
            "undo_implementation keeps it and rolls the work back; update_constraint sets a rule. `target`: a "
            "short name, the same each time. `text`: details. `source`: the #id or exact words of the user's "
            "message. Only a later user message restores a cancelled goal or drops a constraint. `scope` project "
            "sets or drops a rule for every later conversation: use it when the user says always or never, with "
            "their exact sentence as `text`.",
            writes=True,
        ),
        Tool(context_status, "Tokens used and left in this context window, and what to do now."),
        Tool(
            compact,
            "Save `note` as the checkpoint and move to a fresh context window, or learn what starts one in this "
            "client. reset: a short hint alone. summary: also a summary (yours, if given) and recent originals. "
            "auto (default): reset if the checkpoint is fresh. In a chat, gives a line to paste into a new chat.",
            writes=True,
        ),
        Tool(
            thread_hint,
            "Where this thread stands: goals, cancelled work, the checkpoint, a short recap. Call it when you "
            "have lost context. `continue_from` takes over an earlier thread's notes, decisions and history here.",
            writes=True,
        ),
    )
}
