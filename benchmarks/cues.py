"""Precision and recall of reversal and standing-instruction spotting.

    python -m benchmarks.cues [TRANSCRIPTS] [--held-out]

All labels are a model's. A reversal withdraws, defers, replaces or undoes something that was asked for,
proposed or done. A standing instruction is a rule or constraint that outlasts the next step. A message
counts as spotted whichever of the two cues it gets, because the hint pins both alike.
"""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import click
import msgspec

from rethread.clients.claude_code import ClaudeCode
from rethread.clients.codex import Codex
from rethread.compaction.cue_phrases import CLEAR, POSSIBLE
from rethread.compaction.cues import cue_strength
from rethread.storage.records import NewItem

DATA = Path(__file__).with_name("cue_data")
NEITHER = "neither"

Labelled = dict[str, list[str]]  # messages, under their label


def fingerprint(message: str) -> str:
    return hashlib.sha256(message.strip().encode()).hexdigest()[:12]


def user_messages(transcripts: Path) -> Iterator[str]:
    for client in (ClaudeCode(), Codex()):
        for path in sorted((transcripts / client.name).rglob("*.jsonl")):
            for batch in client.read(path, None):
                for event in batch.events:
                    if isinstance(event, NewItem) and (event.role, event.kind) == ("user", "message"):
                        yield event.text


def real_messages(transcripts: Path) -> Labelled:
    """Each distinct message that has a label. The scripted recordings have none."""
    labels = msgspec.json.decode((DATA / "real_labels.json").read_bytes(), type=Labelled)
    messages = {fingerprint(message): message for message in user_messages(transcripts)}
    return {label: [messages[key] for key in keys if key in messages] for label, keys in labels.items()}


def phrasings(name: str) -> dict[str, Labelled]:
    return msgspec.json.decode((DATA / f"{name}.json").read_bytes(), type=dict[str, Labelled])


def rows(name: str, labelled: Labelled) -> Iterator[str]:
    strengths = {label: list(map(cue_strength, messages)) for label, messages in labelled.items()}
    ordinary = strengths.pop(NEITHER)
    true = [strength for group in strengths.values() for strength in group]
    for level, least in (("possible or clear", POSSIBLE), ("clear", CLEAR)):
        found = sum(strength >= least for strength in true)
        false = sum(strength >= least for strength in ordinary)
        cells = (share(found, found + false), share(found, len(true)), share(false, len(ordinary)))
        yield f"| {name} | {level} | {' | '.join(cells)} |"


def share(part: int, whole: int) -> str:
    return f"{part / whole:.0%} ({part}/{whole})" if whole else "-"


@click.command(help=__doc__)
@click.argument("transcripts", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--held-out", is_flag=True, help="Score the held-out phrasings too. Never tune on them.")
def main(transcripts: Path | None, held_out: bool) -> None:
    sets: dict[str, Labelled] = {}
    if transcripts:
        sets["real, Claude Code and Codex"] = real = real_messages(transcripts)
        if not any(real.values()):
            raise click.UsageError(f"No labelled message is in {transcripts}/claude-code or /codex.")
    for name in ("development", "held_out") if held_out else ("development",):
        sets |= {f"{name}, {language}": labelled for language, labelled in phrasings(name).items()}
    print("| Messages | Strength | Precision | Recall | Ordinary messages flagged |\n|---|---|---|---|---|")
    for name, labelled in sets.items():
        print(*rows(name, labelled), sep="\n")


if __name__ == "__main__":
    main()
