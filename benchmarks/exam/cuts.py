"""A cut: a place in a conversation, the questions about it, and its folder of working files."""

import re
from hashlib import sha256
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from .formats import FORMATS

QuestionType = Literal["task", "state", "next", "done", "why", "rule", "value"]

_AFTER_CHARACTERS = 25_000
_ADDED_BY_RENDERING = re.compile(r"\[…\]|\[CALL| \| ")


class ExamError(Exception):
    """Says what to do about it."""


class Written(Struct):
    """A question as writing.md asks for it."""

    type: QuestionType
    question: str
    answer: str
    evidence: list[str]


class Question(Struct):
    type: QuestionType
    question: str
    answer: str
    evidence: list[tuple[int, int]]  # start and end in before.txt, in characters


class Definition(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """A file of questions/. To add a cut, write one with `kind`, `source`, and `compaction` or `records`."""

    kind: str  # a key of FORMATS
    source: str  # within the data's folder
    conversation: int = 0  # which, from 0, where the source holds several
    compaction: int = 0  # cut at this compaction, from 1
    records: int = 0  # or after this many records
    before_sha256: str = ""  # of the text that the offsets were taken from
    questions: list[Question] = []


class Cut:
    def __init__(self, path: Path, work: Path) -> None:
        self.name = path.stem
        self.folder = work / self.name
        self.definition = msgspec.json.decode(path.read_bytes(), type=Definition)
        self.transcript = self.folder / FORMATS[self.definition.kind].file_name
        self._path = path

    def make(self, data: Path) -> None:
        """Write the transcript so far, before.txt, after.txt and the client's summary."""
        definition = self.definition
        source = FORMATS[definition.kind]((data / definition.source).read_bytes(), definition.conversation)
        compactions = [n for n, record in enumerate(source.records) if source.is_compaction(record)]
        at = dict(enumerate(compactions, start=1)).get(definition.compaction, definition.records)
        if not 0 < at < len(source.records):
            raise ExamError(
                f"{definition.source} has {len(compactions)} compactions and {len(source.records)} records. "
                f"Give {self._path.name} a `compaction` or `records` within those."
            )
        before, after = (
            "\n".join(line for record in records for line in source.render(record))
            for records in (source.records[:at], source.records[at:])
        )
        (self.folder / "arms").mkdir(parents=True, exist_ok=True)
        self.transcript.write_bytes(source.head(at))
        write(self.folder / "before.txt", before)
        write(self.folder / "after.txt", after[:_AFTER_CHARACTERS])
        if definition.compaction and (summary := source.summary(at)):
            self.put_arm("summary", summary)

    def arms(self) -> dict[str, str]:
        """Each way of filling the new window: any text file in arms/."""
        return {path.stem: read(path) for path in sorted((self.folder / "arms").iterdir()) if path.suffix == ".txt"}

    def put_arm(self, arm: str, text: str) -> None:
        write(self.folder / "arms" / f"{arm}.txt", text)

    def evidence(self) -> list[list[str]]:
        """The passages for each question."""
        before, questions = read(self.folder / "before.txt"), self.definition.questions
        if questions and _checksum(before) != self.definition.before_sha256:
            raise ExamError(
                f"{self.name}/before.txt is not the text that was asked about. Check the data and run `cut`."
            )
        return [[before[start:end] for start, end in question.evidence] for question in questions]

    def adopt(self, written: list[Written]) -> list[str]:
        """Save these as the cut's questions, or save nothing and return what is wrong with their evidence."""
        before = read(self.folder / "before.txt")
        faults, questions = [], []
        for number, entry in enumerate(written):
            faults += [f"{self.name}/{number}: {fault}" for fault in _faults(entry.evidence, before)]
            offsets = [(start := before.find(passage), start + len(passage)) for passage in entry.evidence]
            questions.append(Question(entry.type, entry.question, entry.answer, offsets))
        if not faults:
            self.definition.questions, self.definition.before_sha256 = questions, _checksum(before)
            text = msgspec.json.format(msgspec.json.encode(self.definition)).decode()
            # A line for each pair of offsets. A string cannot match, as its line breaks are escaped.
            write(self._path, re.sub(r"\[\n +(\d+),\n +(\d+)\n +\]", r"[\1, \2]", text) + "\n")
        return faults


def _faults(evidence: list[str], before: str) -> list[str]:
    faults = [] if evidence else ["has no evidence"]
    for passage in evidence:
        if not words(passage) or passage not in before:
            faults.append(f"does not occur: {passage!r}")
        elif _ADDED_BY_RENDERING.search(passage):
            faults.append(f"holds a sign that the rendering adds: {passage!r}")
    return faults


def _checksum(text: str) -> str:
    return sha256(text.encode()).hexdigest()


def words(text: str) -> str:
    """The text without case, punctuation or layout."""
    return " ".join(re.findall(r"[^\W_]+", text.lower()))


def read(path: Path) -> str:
    return path.read_bytes().decode()  # text mode would change line ends, and so offsets


def write(path: Path, text: str) -> None:
    path.write_bytes(text.encode(errors="replace"))
