"""Whether a text holds a question's evidence word for word. It is quick, and blind to paraphrase, order and sense."""

from pathlib import Path

from .cuts import Cut, words
from .marks import Mark
from .product import stored

_SEARCHED_TYPES = ("why", "value", "done", "rule")
_SEARCH_BYTES = 4000


def _holds(text: str, passages: list[str]) -> bool:
    plain = words(text)
    return any(words(passage) in plain for passage in passages)


def of_arms(cuts: list[Cut]) -> list[Mark]:
    return [
        Mark(arm, cut.name, number, len(text.encode()), _holds(text, passages))
        for cut in cuts
        for arm, text in cut.arms().items()
        for number, passages in enumerate(cut.evidence())
    ]


async def of_search(cuts: list[Cut], model: Path | None = None) -> list[Mark]:
    """For the start of one search's reply, with the question as the query."""
    marks = []
    for cut in cuts:
        evidence = cut.evidence()
        async with stored(cut, model) as thread:
            for number, question in enumerate(cut.definition.questions):
                if question.type in _SEARCHED_TYPES:
                    reply = (await thread.call_tool("search_history", {"query": question.question})).encode()
                    found = _holds(reply[:_SEARCH_BYTES].decode(errors="ignore"), evidence[number])
                    marks.append(Mark("search", cut.name, number, len(reply), found))
    return marks


def missed(cuts: list[Cut], marks: list[Mark], arm: str) -> str:
    lines = []
    for cut in cuts:
        evidence = cut.evidence()
        for mark in marks:
            if (mark.arm, mark.cut, mark.value) == (arm, cut.name, 0):
                question = cut.definition.questions[mark.question]
                lines.append(f"{cut.name}/{mark.question} ({question.type}) {question.question}")
                lines += [f"    {passage}" for passage in evidence[mark.question]]
    return "\n".join(lines)
