"""Writers of small OpenCode sessions, in each place and shape that OpenCode has used."""

import itertools
import json
import sqlite3
import time
import uuid
from contextlib import closing

_clock = itertools.count(int(time.time() - 3600) * 1000, 10)
_SESSION = "id TEXT PRIMARY KEY, parent_id, directory, title, time_created INTEGER, time_updated INTEGER"
_ROW = "id TEXT PRIMARY KEY, session_id TEXT, time_created INTEGER, time_updated INTEGER"
_SCHEMA_1 = f"""
CREATE TABLE IF NOT EXISTS session ({_SESSION});
CREATE TABLE IF NOT EXISTS message ({_ROW}, data);
CREATE TABLE IF NOT EXISTS part ({_ROW}, message_id TEXT, data);
CREATE INDEX IF NOT EXISTS in_order ON message (session_id, time_created, id);
CREATE INDEX IF NOT EXISTS by_message ON part (message_id, id);
"""
_SCHEMA_2 = f"""
CREATE TABLE IF NOT EXISTS session_v2 ({_SESSION});
CREATE TABLE IF NOT EXISTS session_message ({_ROW}, type, seq INTEGER, data);
CREATE UNIQUE INDEX IF NOT EXISTS by_seq ON session_message (session_id, seq);
"""


def new_id(prefix):
    return f"{prefix}_{next(_clock):x}{uuid.uuid4().hex[:8]}"


def _tokens(total):
    return {"input": 10, "output": 15, "reasoning": 5, "cache": {"read": total - 30, "write": 0}}


class Version1:
    """A subclass stores a message in `save`, which is called again when the message changes."""

    def __init__(self, home, parent=None, cwd="/srv/shop", title="New session - 2027-01-01T10:00:00.000Z"):
        self.home, self.name, self.messages = home, new_id("ses"), []
        self.data = home / ".local" / "share" / "opencode"
        self.data.mkdir(parents=True, exist_ok=True)
        self.meta = {"ai.opencode/sessionID": self.name}
        self.info = {"id": self.name, "projectID": "global", "parentID": parent, "directory": cwd, "title": title}
        self.info["time"] = {"created": next(_clock)}
        self.open()

    def add(self, message):
        self.messages.append(message)
        self.save(message)
        return message

    def message(self, role, parts, finished=True, **fields):
        times = {"created": next(_clock)} | ({"completed": next(_clock)} if finished else {})
        return self.add({"id": new_id("msg"), "role": role, "time": times, "parts": parts, **fields})

    def user(self, text):
        return self.message("user", [{"type": "text", "text": text}], summary={"diffs": [{"before": "WHOLE FILE"}]})

    def inject(self, text):
        self.message("user", [{"type": "text", "text": text, "synthetic": True}])

    def reply(self, parts, tokens=1000, **options):
        return self.message("assistant", parts, tokens=_tokens(tokens), **options)

    def assistant(self, text, **options):
        return self.reply([{"type": "text", "text": text}], **options)

    def tool_part(self, tool, arguments, output, call_id=None, status="completed", **state):
        state = {"status": status, "input": arguments, "output": output, **state}
        return {"type": "tool", "tool": tool, "callID": call_id or new_id("call"), "state": state}

    def tool(self, *arguments, **state):
        return self.reply([self.tool_part(*arguments, **state)])

    def compact(self, summary="The work so far.", failed=False):
        self.message("user", [{"type": "compaction", "auto": True}])
        self.assistant(summary, tokens=150_000, summary=True, error={"name": "APIError"} if failed else None)

    def fork(self, messages):
        fork = type(self)(self.home)
        for message in messages:
            fork.add({**message, "id": new_id("msg")})
        return fork

    @staticmethod
    def parted(message):
        """A message's own record, and its parts'."""
        parts = [{"id": f"prt_{message['id']}_{n:03}", **part} for n, part in enumerate(message["parts"])]
        return {key: value for key, value in message.items() if key != "parts"}, parts


class Version2(Version1):
    def message(self, kind, parts=None, finished=True, **fields):
        times = {"created": next(_clock)} | ({"completed": next(_clock)} if finished else {})
        content = {} if parts is None else {"content": parts}
        return self.add({"id": new_id("msg"), "type": kind, "time": times, **content, **fields})

    def user(self, text):
        return self.message("user", text=text, files=[])

    def inject(self, text):
        self.message("synthetic", text=text)

    def tool_part(self, tool, arguments, output, call_id=None, status="completed", **state):
        state = {"status": status, "input": arguments, "content": [{"type": "text", "text": output}], **state}
        return {"type": "tool", "id": call_id or new_id("call"), "name": tool, "state": state}

    def compact(self, summary="The work so far.", failed=False):
        self.message("compaction", status="failed" if failed else "completed", summary=summary, tokens=_tokens(150_000))


class OpenCodeDatabase1(Version1):
    schema, sessions, table = _SCHEMA_1, "session", "message"

    def open(self):
        self.path, info = self.data / "opencode.db", self.info
        with closing(sqlite3.connect(self.path)) as database:
            database.executescript(f"PRAGMA synchronous = OFF; {self.schema}")
        created = info["time"]["created"]
        self.put(self.sessions, self.name, info["parentID"], info["directory"], info["title"], created, created)

    def execute(self, sql, *values):
        with closing(sqlite3.connect(self.path)) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute(sql, values)

    def put(self, table, *row):
        self.execute(f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", *row)

    def row(self, record_id, message):
        return record_id, self.name, message["time"]["created"], next(_clock)

    def save(self, message):
        info, parts = self.parted(message)
        self.put("message", *self.row(info.pop("id"), message), json.dumps(info))
        for part in parts:
            self.put("part", *self.row(part.pop("id"), message), message["id"], json.dumps(part))

    def revert(self, message):
        for gone in self.messages[self.messages.index(message) :]:
            self.execute(f"DELETE FROM {self.table} WHERE id = ?", gone["id"])


class OpenCodeDatabase2(Version2, OpenCodeDatabase1):
    schema, sessions, table = _SCHEMA_2, "session_v2", "session_message"

    def save(self, message):
        data = json.dumps({key: value for key, value in message.items() if key not in ("id", "type")})
        sequence = 7 * self.messages.index(message)
        self.put(self.table, *self.row(message["id"], message), message["type"], sequence, data)


class OpenCodeExport1(Version1):
    def open(self):
        self.path = self.home / f"{self.name}.json"

    def exported(self, message):
        return dict(zip(("info", "parts"), self.parted(message), strict=True))

    def save(self, _):
        export = {"info": self.info, "messages": list(map(self.exported, self.messages))}
        self.path.write_text(json.dumps(export, indent=2), encoding="utf-8")


class OpenCodeExport2(Version2, OpenCodeExport1):
    def open(self):
        super().open()
        self.info["location"] = {"directory": self.info.pop("directory")}

    def exported(self, message):
        return message


class OpenCodeFolders(Version1):
    def open(self):
        self.path = self.write(f"session/global/{self.name}", self.info)

    def write(self, stem, record):
        path = self.data / "storage" / f"{stem}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(record, indent=2), encoding="utf-8")
        return path

    def save(self, message):
        info, parts = self.parted(message)
        for part in parts:
            self.write(f"part/{info['id']}/{part['id']}", {**part, "messageID": info["id"]})
        self.write(f"message/{self.name}/{info['id']}", {**info, "sessionID": self.name})
