"""One scenario as it is played, kept in its folder between commands."""

import json
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_FILE = "trial.json"


def scenarios() -> dict[str, dict[str, Any]]:
    """A scenario has the `first` chat's messages, and unless it is a one-off question, the `later` chat's message.

    `facts`, `recall` and the reversal's `old` and `new` are patterns. Other chats are saved `before` and `between`.
    """
    files = sorted(Path(__file__).with_name("scenarios").glob("*.json"))
    return {name: one for file in files for name, one in json.loads(file.read_text(encoding="utf-8")).items()}


@dataclass
class Trial:
    folder: Path
    name: str
    chats: list[list[dict[str, Any]]] = field(default_factory=list)  # each one's calls and replies
    others: list[str] = field(default_factory=list)  # the threads that the scenario put in the store
    saved: dict[str, Any] | None = None  # when the first chat ended

    @classmethod
    def load(cls, folder: Path) -> "Trial":
        if not (folder / _FILE).exists():
            sys.exit(f"No chat was started in {folder}.")
        return cls(folder, **json.loads((folder / _FILE).read_text(encoding="utf-8")))

    @classmethod
    def in_progress(cls, folder: Path) -> "Trial":
        trial = cls.load(folder)
        return trial if trial.message else sys.exit("This chat is closed.")

    @classmethod
    def open_chat(cls, folder: Path, name: str) -> "Trial":
        folder.mkdir(parents=True, exist_ok=True)
        trial = cls.load(folder) if (folder / _FILE).exists() else cls(folder, name)
        if trial.name != name or len(trial.chats) == len(trial.messages) or (trial.chats and trial.message):
            sys.exit(f"{folder} is in use. Give another folder.")
        trial.chats.append([])
        return trial

    def save(self) -> None:
        fields = {name: value for name, value in vars(self).items() if name != "folder"}
        (self.folder / _FILE).write_text(json.dumps(fields, indent=1), encoding="utf-8")

    @property
    def scenario(self) -> dict[str, Any]:
        return scenarios()[self.name]

    @property
    def messages(self) -> list[list[str]]:
        """The user's, in each chat."""
        scenario = self.scenario
        return [scenario["first"], *([[scenario["later"]]] if "later" in scenario else [])]

    @property
    def message(self) -> str:
        """That waits for an answer. Empty once the chat has ended."""
        answered = sum("reply" in event for event in self.chats[-1])
        return [*self.messages[len(self.chats) - 1], ""][answered]
