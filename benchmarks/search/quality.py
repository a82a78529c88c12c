"""How often one search shows what was wanted. Every search is a call of the real tool over stdio."""

import json
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean, median
from typing import Any

from ..corpus import grow
from ..semantic import copy_model
from .needles import make_needles, stored_items
from .programs import Program, Server, rethread

_OWN_NEEDLES = 300
_OWN_SEED = 2  # the ranking was tuned on seed 1


def quality_rows(data: Path, scratch: Path, model: Path | None = None) -> Iterator[tuple[str, str]]:
    home = scratch / "needles"
    grow(data / "transcripts", home, 0)
    claude = rethread(home)
    rollouts = [path for path in (data / "transcripts" / "codex").iterdir() if not path.name.startswith("recorded-")]
    codex = rethread(scratch / "codex", *rollouts)
    for program, client in ((claude, "Claude Code"), (codex, "Codex")):
        program.import_all()
        with program.serving() as server:
            _embed_all(program, server, model)
            if program is claude:
                yield "Needles", _needles(server, given_needles(data))
            harder = make_needles(stored_items(program.store), _OWN_NEEDLES, _OWN_SEED)
            yield f"Harder needles, {client}", _needles(server, harder)
    yield "LoCoMo, evidence turns in the top 10", _locomo(data / "retrieval" / "locomo.json", scratch, model)
    yield (
        "LongMemEval-S, all evidence in the top 5 threads",
        _longmemeval(data / "retrieval" / "longmemeval", scratch, model),
    )


def given_needles(data: Path) -> list[dict[str, str]]:
    return [json.loads(line) for line in (data / "retrieval" / "needles.jsonl").read_bytes().splitlines()]


def _embed_all(program: Program, server: Server, model: Path | None) -> None:
    """Give the store the model, if one is to be used, and ask until the server is no longer behind."""
    if model:
        copy_model(model, program.store)
        while "Search by meaning is behind" in server.call("search_history", query="Is all there?", scope="all"):
            pass


def _needles(server: Server, needles: list[dict[str, str]]) -> str:
    replies = [server.call("search_history", query=needle["query"], scope="all") for needle in needles]
    found = mean(needle["expect"] in reply for needle, reply in zip(needles, replies, strict=True))
    return f"{found:.1%} of {len(needles)}; median reply {median(len(reply.encode()) for reply in replies):,.0f} bytes"


def _locomo(path: Path, scratch: Path, model: Path | None) -> str:
    samples = json.loads(path.read_bytes())
    apart = [
        share for n, sample in enumerate(samples) for share in _locomo_shares([sample], scratch / f"locomo-{n}", model)
    ]
    together = _locomo_shares(samples, scratch / "locomo", model)
    return f"{mean(apart):.3f} of {len(apart)} with a store for each conversation; {mean(together):.3f} in one store"


def _locomo_shares(samples: list[Any], home: Path, model: Path | None) -> list[float]:
    shares = []
    with (program := rethread(home)).serving() as server:
        ids = [_feed_conversation(server, sample["sample_id"], sample["conversation"]) for sample in samples]
        _embed_all(program, server, model)
        for sample, id_of in zip(samples, ids, strict=True):
            for question in sample["qa"]:
                evidence = {id_of[turn] for turn in question["evidence"] if turn in id_of}
                if evidence and question["category"] <= 4:
                    reply = server.call("search_history", query=question["question"], thread=sample["sample_id"])
                    shares.append(len(evidence.intersection(_hit_ids(reply)[:10])) / len(evidence))
    return shares


def _feed_conversation(server: Server, thread: str, conversation: dict[str, Any]) -> dict[str, int]:
    turns = locomo_turns(conversation)
    return dict(zip(turns, _feed(server, thread, list(turns.values())), strict=True))


def locomo_turns(conversation: dict[str, Any]) -> dict[str, dict[str, str]]:
    """Each as a message, by its name."""
    turns = [turn for session in conversation.values() if isinstance(session, list) for turn in session]
    messages = [
        {
            "role": "user" if turn["speaker"] == conversation["speaker_a"] else "assistant",
            "content": f"{turn['speaker']}: {turn['text']}"
            + (f" [image: {turn['blip_caption']}]" if turn.get("blip_caption") else ""),
        }
        for turn in turns
    ]
    return dict(zip((turn["dia_id"] for turn in turns), messages, strict=True))


def _longmemeval(folder: Path, scratch: Path, model: Path | None) -> str:
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda path: _has_evidence(path, scratch / path.stem, model), folder.glob("*.json")))
    first_page, deeper = map(mean, zip(*results, strict=True))
    return f"{deeper:.3f} of {len(results)}; {first_page:.3f} within the first 10 hits"


def _has_evidence(path: Path, home: Path, model: Path | None) -> list[bool]:
    """Among the threads of 10 hits, and of as many hits as it takes to reach five threads."""
    sample = json.loads(path.read_bytes())
    session_of: dict[int, str] = {}
    with (program := rethread(home)).serving() as server:
        for name, turns in dict(zip(sample["haystack_session_ids"], sample["haystack_sessions"], strict=True)).items():
            messages = [{"role": turn["role"], "content": turn["content"]} for turn in turns if turn["content"]]
            session_of |= dict.fromkeys(_feed(server, name, messages) if messages else (), name)
        _embed_all(program, server, model)
        reply = server.call("search_history", query=sample["question"], scope="all", limit=100, max_bytes=40_000)
    sessions = [session_of[item_id] for item_id in _hit_ids(reply)]
    return [{*sample["answer_session_ids"]} <= {*list(dict.fromkeys(hits))[:5]} for hits in (sessions[:10], sessions)]


def _feed(server: Server, thread: str, messages: list[dict[str, str]]) -> Iterable[int]:
    first = int(re.findall(r"#(\d+)", server.call("append_history", thread=thread, messages=messages))[0])
    return range(first, first + len(messages))


def _hit_ids(reply: str) -> list[int]:
    return [int(found) for found in re.findall(r"^#(\d+) ", reply, re.MULTILINE)]
