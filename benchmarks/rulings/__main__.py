"""Train and score the model that spots reversals and rules. See docs/benchmarks.md."""

import asyncio
from pathlib import Path

import click

from rethread.clients import client_named
from rethread.compaction.ledger.rules import is_plain_rule, why_no_rule
from rethread.compaction.ledger.sentences import sentences_of
from rethread.compaction.recap.passages import passages_in
from rethread.compaction.recap.rulings import SURE
from rethread.compaction.recap.steps import rulings_typed

from . import training
from .messages import NEITHER, REVERSAL, RULE, Labelled, phrasings, real_messages, said_in
from .survival import LATER_MESSAGES, survivors


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command(help="Fit the weights anew, from phrasings/training.json and a folder of Claude Code's files.")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def train(folder: Path) -> None:
    labelled = [(text, label) for some in phrasings("training").values() for label in some for text in some[label]]
    passages = (
        one
        for text in said_in(folder, client_named("claude-code"), "assistant")
        for one in passages_in(text, is_typed=True)
    )
    training.save(training.fit(labelled, (one.text for one in passages if one.form == "prose")))


@main.command(help="Score a set of phrasings. Never tune on held_out.")
@click.argument("name", type=click.Choice(["development", "held_out"]))
@click.argument("transcripts", type=click.Path(exists=True, file_okay=False, path_type=Path))
def score(name: str, transcripts: Path) -> None:
    real, written = real_messages(transcripts), phrasings(name)
    if len(real[NEITHER]) < LATER_MESSAGES:
        raise click.UsageError(f"Too few labelled messages are in {transcripts}/claude-code and /codex.")
    print("| Messages | Sure reversals that are reversals | Reversals that are sure |\n|---|---|---|")
    for title, labelled in {**written, "real": real}.items():
        sure = {label: sum(map(_is_sure_reversal, texts)) for label, texts in labelled.items()}
        found = sure[REVERSAL]
        print(f"| {title} | {_share(found, sum(sure.values()))} | {_share(found, len(labelled[REVERSAL]))} |")
    print("\n| Language | Later messages | Hint | Reversals kept | Rules kept |\n|---|---|---|---|---|")
    for language, labelled in written.items():
        for title, later in (("look-alikes", labelled[NEITHER]), ("real", real[NEITHER])):
            for crowded in (False, True) if len(later) >= LATER_MESSAGES else ():
                hint = "crowded" if crowded else "plain"
                print(f"| {language} | {title} | {hint} | {_kept(labelled, later, crowded)} |")


@main.command(help="Count the messages from which an agent can set a project's rule without asking the user.")
@click.argument("name", type=click.Choice(["development", "held_out"]))
@click.argument("transcripts", type=click.Path(exists=True, file_okay=False, path_type=Path))
def rules(name: str, transcripts: Path) -> None:
    print("| Messages | Rules | Reversals | Neither |\n|---|---|---|---|")
    for title, labelled in {**phrasings(name), "real": real_messages(transcripts)}.items():
        groups = (labelled[label] for label in (RULE, REVERSAL, NEITHER))
        print(f"| {title} | {' | '.join(_share(sum(map(_sets_rule, texts)), len(texts)) for texts in groups)} |")


def _sets_rule(message: str) -> bool:
    return any(is_plain_rule(one, message) and not why_no_rule(one.strip()) for one in sentences_of(message))


def _kept(labelled: Labelled, later: list[str], crowded: bool) -> str:
    kept = asyncio.run(survivors([*labelled[REVERSAL], *labelled[RULE]], later, crowded=crowded))
    return " | ".join(
        _share(len(kept.intersection(labelled[label])), len(labelled[label])) for label in (REVERSAL, RULE)
    )


def _is_sure_reversal(message: str) -> bool:
    return any(ruling.is_reversal and ruling.chance >= SURE for ruling in rulings_typed(message))


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.0%} ({part}/{whole})" if whole else "-"


if __name__ == "__main__":
    main()
