"""Cuts between the conversations of one project, for the question "where were we?"."""

from datetime import datetime
from pathlib import Path

from .cuts import Cut, ExamError, write
from .formats import ClaudeCode, Record

_LATEST_SHOWN = 2


class ProjectCut(Cut):
    """`source` is a folder of Claude Code's transcripts, and `conversation` says which of them is about to start."""

    def make(self, data: Path) -> None:
        """Copy what was said before that start. before.txt has the latest conversations, and the last on the branch."""
        files = {
            path.name: ClaudeCode(path.read_bytes(), 0) for path in (data / self.definition.source).glob("*.jsonl")
        }
        names = sorted(files, key=lambda name: _dated(files[name].records)[0]["timestamp"])
        if not 0 < self.definition.conversation < len(names):
            raise ExamError(f"{self.definition.source} has {len(names)} conversations. {self.name} must follow one.")
        start = _dated(files[names[self.definition.conversation]].records)[0]
        for folder in ("arms", self.transcript):
            (self.folder / folder).mkdir(parents=True, exist_ok=True)
        earlier = []
        for name in names[: self.definition.conversation]:
            records = files[name].records
            later = (n for n, record in enumerate(records) if record.get("timestamp", "") > start["timestamp"])
            count = next(later, len(records))
            (self.transcript / name).write_bytes(files[name].head(count))
            earlier.append((_dated(records[:count]), files[name]))
        earlier.sort(key=lambda one: one[0][-1]["timestamp"])
        on_branch = [one for one in earlier if one[0][-1]["gitBranch"] == start["gitBranch"]][-1:]
        lines = []
        for records, source in (one for one in earlier if one in (*on_branch, *earlier[-_LATEST_SHOWN:])):
            lines += [f"===== A conversation that stopped {_place(records[-1])}"]
            lines += (line for record in records for line in source.render(record))
        write(self.folder / "before.txt", "\n".join([*lines, f"===== A new conversation starts {_place(start)}"]))
        started_at = datetime.fromisoformat(start["timestamp"]).timestamp()
        write(self.folder / "start.txt", f"{start['gitBranch']} {started_at}")


def _dated(records: list[Record]) -> list[Record]:
    return [record for record in records if record.get("timestamp") and record.get("gitBranch")]


def _place(record: Record) -> str:
    return f"at {datetime.fromisoformat(record['timestamp']):%Y-%m-%d %H:%M}, on the branch {record['gitBranch']}"
