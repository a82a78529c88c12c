"""Writers of small transcripts in the clients' formats."""

import itertools
import json
import uuid
from datetime import UTC, datetime, timedelta

_ticks = itertools.count()
_START = datetime.now(UTC) - timedelta(hours=1)


def timestamp():
    return (_START + timedelta(milliseconds=10 * next(_ticks))).isoformat().replace("+00:00", "Z")


class Lines:
    def __init__(self, path):
        self.path, self.records = path, []
        path.parent.mkdir(parents=True, exist_ok=True)

    def write(self, record):
        self.records.append(record)
        self.write_raw(json.dumps(record, separators=(",", ":")) + "\n")
        return record

    def write_raw(self, text):
        with self.path.open("a", encoding="utf-8", newline="") as file:
            file.write(text)


class ClaudeSession(Lines):
    def __init__(self, home, session_id=None, agent_id=None, cwd="/srv/shop"):
        self.home, self.agent_id, self.cwd, self.leaf = home, agent_id, cwd, None
        self.session_id = session_id or str(uuid.uuid4())
        self.name = f"{self.session_id}/{agent_id}" if agent_id else self.session_id
        stem = f"{self.session_id}/subagents/agent-{agent_id}" if agent_id else self.session_id
        super().__init__(home / ".claude" / "projects" / "-srv-shop" / f"{stem}.jsonl")

    def record(self, kind, **fields):
        agent = {"agentId": self.agent_id} if self.agent_id else {}
        common = {"sessionId": self.session_id, "cwd": self.cwd, "isSidechain": bool(agent), "timestamp": timestamp()}
        record = {"parentUuid": self.leaf, "type": kind, "uuid": str(uuid.uuid4()), **common, **agent, **fields}
        self.leaf = record["uuid"]
        return self.write(record)

    def user(self, content, **fields):
        return self.record("user", message={"role": "user", "content": content}, **fields)

    def assistant(self, content, tokens=1000):
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        usage = {"input_tokens": 10, "cache_read_input_tokens": tokens - 30, "output_tokens": 20}
        return self.record("assistant", message={"role": "assistant", "content": blocks, "usage": usage})

    def call(self, tool, arguments):
        call_id = f"toolu_{uuid.uuid4().hex}"
        self.assistant([{"type": "tool_use", "id": call_id, "name": tool, "input": arguments}])
        return call_id

    def tool(self, tool, arguments, output, **fields):
        call_id = self.call(tool, arguments)
        return self.user([{"type": "tool_result", "tool_use_id": call_id, "content": output, **fields}])

    def compact(self, summary="The work so far."):
        boundary = self.record("system", subtype="compact_boundary", parentUuid=None, logicalParentUuid=self.leaf)
        self.user(summary, isCompactSummary=True)
        return boundary

    def calling(self):
        """The `_meta` of a call that this session's model makes now."""
        return {"claudecode/toolUseId": self.call("mcp__rethread__thread_hint", {})}

    def fork(self, records):
        fork = ClaudeSession(self.home, cwd=self.cwd)
        for record in records:
            fork.leaf = fork.write({**record, "sessionId": fork.session_id})["uuid"]
        return fork


class CodexRollout(Lines):
    def __init__(self, home, name=None, suffix="", first_ordinal=0, cwd="/srv/shop", **header):
        self.name, self.ordinal = name or str(uuid.uuid4()), first_ordinal
        self.meta = {"threadId": self.name, "callId": "call_1"}
        stem = f"{datetime.now():%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S}-{self.name}{suffix}"
        super().__init__(home / ".codex" / "sessions" / f"{stem}.jsonl")
        self.record("session_meta", {"id": self.name, "cwd": cwd, "source": "cli", **header})

    def record(self, kind, payload, **fields):
        self.ordinal += 1
        return self.write(
            {"timestamp": timestamp(), "ordinal": self.ordinal - 1, "type": kind, "payload": payload, **fields}
        )

    def message(self, role, text, label=None, **fields):
        labels = {"internal_chat_message_metadata_passthrough": {"content_item_kinds": [label]}} if label else {}
        content = [{"type": "output_text" if role == "assistant" else "input_text", "text": text}]
        return self.record("response_item", {"type": "message", "role": role, "content": content, **labels}, **fields)

    def user(self, text):
        self.message("user", text, "user.text")
        self.record("event_msg", {"type": "item_completed", "item": {"type": "UserMessage", "id": "u", "text": text}})

    def assistant(self, text):
        return self.message("assistant", text)

    def tool(self, tool, arguments, output):
        call_id = f"call_{uuid.uuid4().hex}"
        call = {"type": "function_call", "name": tool, "arguments": json.dumps(arguments), "call_id": call_id}
        self.record("response_item", call)
        self.record("response_item", {"type": "function_call_output", "call_id": call_id, "output": output})

    def compact(self, summary="", replacement=()):
        self.record("compacted", {"message": summary, "replacement_history": list(replacement)})

    def here(self):
        """The `history_base` of a branch made now."""
        return {
            "thread_id": self.name,
            "end_ordinal_exclusive": self.ordinal,
            "end_byte_offset": self.path.stat().st_size,
        }
