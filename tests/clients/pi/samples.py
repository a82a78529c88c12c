"""Writers of small Pi sessions."""

import uuid

from tests.transcripts import Lines, timestamp


class PiSession(Lines):
    """Setting `leaf` to an earlier entry's id moves to another branch."""

    version = 3

    def __init__(self, home, cwd="/srv/shop", **header):
        self.home, self.name, self.leaf = home, str(uuid.uuid4()), None
        folder = home / ".pi" / "agent" / "sessions" / f"-{cwd.replace('/', '-')}--"
        super().__init__(folder / f"{timestamp().replace(':', '-')}_{self.name}.jsonl")
        version = {"version": self.version} if self.version > 1 else {}
        self.write({"type": "session", **version, "id": self.name, "timestamp": timestamp(), "cwd": cwd, **header})

    def entry(self, kind, **fields):
        """Returns the entry's id."""
        links = {"id": uuid.uuid4().hex[:8], "parentId": self.leaf}
        self.write({"type": kind, **(links if self.version > 1 else {}), "timestamp": timestamp(), **fields})
        self.leaf = links["id"]
        return self.leaf

    def message(self, role, content=None, **fields):
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        return self.entry("message", message={"role": role, "content": blocks, **fields})

    def user(self, text):
        return self.message("user", text)

    def assistant(self, content, tokens=1000, **fields):
        return self.message("assistant", content, usage={"input": 10, "output": 20, "cacheRead": tokens - 30}, **fields)

    def tool(self, tool, arguments, output, **fields):
        call_id = f"call_{uuid.uuid4().hex}"
        self.assistant([{"type": "toolCall", "id": call_id, "name": tool, "arguments": arguments}])
        return self.message("toolResult", output, toolCallId=call_id, toolName=tool, **fields)

    def inject(self, text):
        self.entry("custom_message", customType="other", content=text)

    def compact(self, summary="The work so far."):
        self.entry("compaction", summary=summary, tokensBefore=150_000)

    def fork(self, cwd="/srv/shop"):
        fork = PiSession(self.home, cwd, parentSession=str(self.path))
        for record in self.records[1:]:
            fork.leaf = fork.write(record)["id"]
        return fork


class PiSession1(PiSession):
    version = 1
