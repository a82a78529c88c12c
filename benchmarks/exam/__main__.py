"""The resume exam: what can a model answer when it has only what a compaction left it?

Conversations are cut, and a model writes questions about each cut by writing.md. An arm is one way of filling the new
window. For each arm a model with a clean context answers the questions, and another marks the answers without knowing
whose they are. Those marks are the result; `coverage` is a quick stand-in. Tune on the development set only.
"""

import argparse
import asyncio
import sys
from pathlib import Path

import msgspec

from .. import semantic
from . import coverage, product, sheets
from .cuts import Cut, ExamError, Written
from .marks import Mark, report
from .projects import ProjectCut

QUESTIONS = Path(__file__).parent / "questions"


def _parser(questions: Path) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.exam", description=__doc__)
    steps = parser.add_subparsers(dest="step", required=True)

    def step(name: str, purpose: str) -> argparse.ArgumentParser:
        own = steps.add_parser(name, help=purpose, description=purpose)
        own.add_argument("set", choices=sorted(path.name for path in questions.iterdir()))
        own.add_argument("work", type=Path, help="the folder for this set's working files")
        return own

    cut = step("cut", "cut each conversation; the client's own summary becomes the arm `summary`")
    cut.add_argument("data", type=Path, help="the folder that holds transcripts/, more-transcripts/ and retrieval/")
    adopt = step("adopt", "check each WORK/CUT/written.json and save it in questions/, with its evidence as offsets")
    adopt.add_argument("names", nargs="*", metavar="CUT", help="only these cuts")
    step("collect", "add Rethread's arms: hint, hint+recap and summary+hint, or opener and opener+call")
    trimmed = step("trim", "add the arm `adapter`, and each framework's own trimming to as many tokens")
    trimmed.add_argument("--harness", type=Path, metavar="PYTHON", help="an interpreter that has pydantic-ai-harness")
    covered = step("coverage", "print the share of questions whose evidence an arm holds word for word")
    covered.add_argument("--missed", metavar="ARM", help="also list the questions that this arm misses")
    searched = step("search", "the same for the first 4,000 bytes of a search for the question")
    searched.add_argument("--missed", action="store_const", const="search", help="also list the questions missed")
    searched.add_argument("--semantic", action="store_true", help=semantic.HELP)
    for sheet_step in (
        step("sheets", "write WORK/sheets/ARM/N.md, each for a reader with a clean context"),
        step("mix", "write WORK/grading/N.md for markers: all answers, shuffled, with no arm named"),
    ):
        sheet_step.add_argument("arms", nargs="+", metavar="ARM")
        sheet_step.add_argument("--parts", type=int, default=1, metavar="N", help="share the work among N models")
    step("score", "print the marks by arm, type of question and kind of source")
    return parser


def _adopt(cuts: list[Cut], names: list[str]) -> None:
    written = {cut.name: cut for cut in cuts if (cut.folder / "written.json").exists()}
    faults = [f"{name}: has no written.json" for name in names if name not in written]
    for cut in (cut for name, cut in written.items() if not names or name in names):
        try:
            own = cut.adopt(msgspec.json.decode((cut.folder / "written.json").read_bytes(), type=list[Written]))
        except msgspec.DecodeError as error:
            own = [f"{cut.name}: {error}"]
        print(f"{cut.name}: {'not saved' if own else f'saved {len(cut.definition.questions)} questions'}")
        faults += own
    if faults:
        raise ExamError("\n".join([*faults, "Correct written.json and run `adopt` again."]))


def _search(cuts: list[Cut], by_meaning: bool) -> list[Mark]:
    with semantic.downloaded_model(by_meaning) as model:
        return asyncio.run(coverage.of_search(cuts, model))


def _run(options: argparse.Namespace, questions: Path) -> None:
    work = options.work.resolve()
    cut_type = ProjectCut if options.set == "opener" else Cut
    cuts = [cut_type(path, work) for path in sorted((questions / options.set).glob("*.json"))]
    asked = [cut for cut in cuts if cut.definition.questions]
    if options.step != "cut" and not all(cut.transcript.exists() for cut in cuts):
        raise ExamError(f"{work} lacks cuts of the set {options.set}. Run `cut` first.")
    match options.step:
        case "cut":
            for cut in cuts:
                cut.make(options.data)
                size = (cut.folder / "before.txt").stat().st_size
                print(f"{cut.name:24} {cut.definition.kind:12} {size:8,} bytes before  {len(cut.evidence())} questions")
        case "adopt":
            _adopt(cuts, options.names)
        case "collect":
            asyncio.run(product.collect_openers(cuts) if cut_type is ProjectCut else product.collect(cuts))
        case "trim":
            from . import trimming  # which loads the frameworks

            asyncio.run(trimming.collect(cuts, options.harness))
        case "coverage" | "search":
            marks = coverage.of_arms(asked) if options.step == "coverage" else _search(asked, options.semantic)
            if options.missed:
                if not any(mark.arm == options.missed for mark in marks):
                    raise ExamError(f"No cut with questions has the arm {options.missed!r}.")
                print(coverage.missed(asked, marks, options.missed), end="\n\n")
            print(report(asked, marks))
        case "sheets":
            for arm in options.arms:
                print(*sheets.for_readers(asked, work, arm, options.parts), sep="\n")
        case "mix":
            print(*sheets.for_markers(asked, work, options.arms, options.parts), sep="\n")
        case "score":
            print(report(asked, sheets.marks_given(work)))


def main(arguments: list[str] | None = None, questions: Path = QUESTIONS) -> None:
    try:
        _run(_parser(questions).parse_args(arguments), questions)
    except (ExamError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
