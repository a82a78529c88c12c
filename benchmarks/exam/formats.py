"""Each client's raw records as plain lines, for whoever writes the questions.

Evidence is stored as offsets into these lines. They therefore owe nothing to Rethread's readers, and must not change.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

Record = dict[str, Any]

_LONGEST = {"USER": 6000, "ASSISTANT": 6000, "CLIENT": 1500}
_LONGEST_CALL_OR_RESULT = 450


def _line(label: str, text: str) -> str:
    size = _LONGEST.get(label, _LONGEST_CALL_OR_RESULT)
    return f"[{label}] " + (text if len(text) <= size else f"{text[: size * 2 // 3]} […] {text[-size // 3 :]}")


def _call(tool: str, arguments: Any) -> str:
    values = arguments.values() if isinstance(arguments, dict) else [arguments]
    return _line(f"CALL {tool}", " | ".join(map(str, values)))


def _result(content: Any, failed: object = False) -> str:
    return _line("ERROR" if failed else "RESULT", _text(content))


def _blocks(content: Any) -> list[Record]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _text(content: Any) -> str:
    return "\n".join(block.get("text", "") for block in _blocks(content))


class Format(ABC):
    """One source file. Unless a subclass says otherwise, it is JSON Lines and was never compacted."""

    file_name = "thread.jsonl"

    def __init__(self, data: bytes, conversation: int) -> None:
        self._lines = [line for line in data.splitlines() if line.startswith(b"{")]
        self.records: list[Record] = [json.loads(line) for line in self._lines]

    def head(self, count: int) -> bytes:
        """A file that `rethread import` reads, with the first `count` records."""
        return b"\n".join(self._lines[:count]) + b"\n"

    def is_compaction(self, record: Record) -> bool:
        return False

    def summary(self, at: int) -> str:
        """What the client wrote for the compaction at this record, if that can be read."""
        return ""

    @abstractmethod
    def render(self, record: Record) -> Iterator[str]:
        """The dialogue, calls and results, without the model's thinking or any summary."""


class ClaudeCode(Format):
    def is_compaction(self, record: Record) -> bool:
        return record.get("subtype") == "compact_boundary"

    def summary(self, at: int) -> str:
        return next(
            _text(record["message"]["content"]) for record in self.records[at:] if record.get("isCompactSummary")
        )

    def render(self, record: Record) -> Iterator[str]:
        if (
            record.get("type") not in ("user", "assistant")
            or record.get("isCompactSummary")
            or record.get("isSidechain")
        ):
            return
        for block in _blocks(record["message"]["content"]):
            if block["type"] == "text":
                yield _line("CLIENT" if record.get("isMeta") else record["type"].upper(), block["text"])
            elif block["type"] == "tool_use":
                yield _call(block["name"], block["input"])
            elif block["type"] == "tool_result":
                yield _result(block.get("content"), block.get("is_error"))


class Codex(Format):
    _INSERTS = ("# AGENTS.md instructions", "<environment_context>", "<turn_aborted>", "<user_action>")

    def is_compaction(self, record: Record) -> bool:
        return record["type"] == "compacted"

    def summary(self, at: int) -> str:
        return self.records[at]["payload"].get("message", "")  # empty where the summary is encrypted

    def render(self, record: Record) -> Iterator[str]:
        item = record["payload"]
        match item["type"] if record["type"] == "response_item" else None:
            case "message":
                text = _text(item["content"])
                inserted = item["role"] not in ("user", "assistant") or text.startswith(self._INSERTS)
                yield _line("CLIENT" if inserted else item["role"].upper(), text)
            case "function_call":
                yield _call(item["name"], json.loads(item["arguments"]))
            case "custom_tool_call":
                yield _call(item["name"], item["input"])
            case "function_call_output" | "custom_tool_call_output":
                yield _result(item["output"])


class Pi(Format):
    def is_compaction(self, record: Record) -> bool:
        return record["type"] == "compaction"

    def summary(self, at: int) -> str:
        return self.records[at]["summary"]

    def render(self, record: Record) -> Iterator[str]:
        message = record.get("message", {})
        match message.get("role"):
            case "toolResult":
                yield _result(message["content"], message.get("isError"))
            case "bashExecution":
                yield _line("USER", f"!{message['command']}")
                yield _result(message["output"], message.get("exitCode"))
            case "user" | "assistant" as role:
                for block in _blocks(message["content"]):
                    if block["type"] == "text":
                        yield _line(role.upper(), block["text"])
                    elif block["type"] == "toolCall":
                        yield _call(block["name"], block["arguments"])


class OpenCode(Format):
    """An export, whose records are its messages."""

    file_name = "thread.json"

    def __init__(self, data: bytes, conversation: int) -> None:
        self._export = json.loads(data)
        self.records = self._export["messages"]

    def head(self, count: int) -> bytes:
        return json.dumps({**self._export, "messages": self.records[:count]}, indent=2).encode()

    def is_compaction(self, record: Record) -> bool:
        return any(part["type"] == "compaction" for part in record["parts"])

    def summary(self, at: int) -> str:
        parts = next(record["parts"] for record in self.records[at:] if record["info"].get("summary") is True)
        return _text([part for part in parts if part["type"] == "text"])

    def render(self, record: Record) -> Iterator[str]:
        if record["info"].get("summary") is True:  # a user's message keeps its diffs under the same name
            return
        for part in record["parts"]:
            if part["type"] == "text":
                yield _line("CLIENT" if part.get("synthetic") else record["info"]["role"].upper(), part["text"])
            elif part["type"] == "tool":
                state = part["state"]
                yield _call(part["tool"], state["input"])
                yield _result(state.get("output") or state.get("error"), state["status"] == "error")


class Chat(Format):
    """One conversation of LoCoMo, as messages. Its first speaker is the user and the other the assistant."""

    file_name = "thread.json"

    def __init__(self, data: bytes, conversation: int) -> None:
        chat = json.loads(data)[conversation]["conversation"]
        self.records = [
            {
                "role": "user" if turn["speaker"] == chat["speaker_a"] else "assistant",
                "content": turn["text"] + (f" [image: {turn['blip_caption']}]" if turn.get("blip_caption") else ""),
                "timestamp": self._time(chat[f"{session}_date_time"]),
            }
            for session, turns in chat.items()
            if isinstance(turns, list)
            for turn in turns
        ]

    def head(self, count: int) -> bytes:
        return json.dumps(self.records[:count], indent=2).encode()

    def render(self, record: Record) -> Iterator[str]:
        yield _line(record["role"].upper(), record["content"])

    @staticmethod
    def _time(written: str) -> str:
        return datetime.strptime(written, "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC).isoformat()


class Project(ClaudeCode):
    """One of a project's conversations. The cut keeps a folder of them."""

    file_name = "transcripts"


FORMATS: dict[str, type[Format]] = {
    "claude-code": ClaudeCode,
    "codex": Codex,
    "pi": Pi,
    "opencode": OpenCode,
    "chat": Chat,
    "project": Project,
}
