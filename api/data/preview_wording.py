"""What is said before the user is asked to forget something."""

import math

from ...compaction.text import one_line, shorten
from ..wording import item_heading, listed, plural, thread_line, when, whose
from .preview import Preview

_SHOWN_BYTES = 80
_ELSEWHERE = "It is also forgotten on the sync server and the other machines, with any more of it that they hold."


def describe(preview: Preview, *, with_text: bool) -> str:
    """Leave the text out unless the user is to be asked: an agent's shell output would carry it back into the store."""
    removal = preview.removal
    items = {
        item.id: item_heading(item) + f": {shorten(one_line(item.head(2 * _SHOWN_BYTES)), _SHOWN_BYTES)}" * with_text
        for item in (*preview.items, *preview.similar_items)
    }
    threads = {
        thread.id: (thread_line(thread) if with_text else f'thread="{thread.name}"') + whose(thread)
        for thread in (*removal.threads, *preview.children)
    }
    going = [*(items[item.id] for item in preview.items), *(threads[thread.id] for thread in removal.threads)]
    similar = [
        f"note {note.path} of " + (f'project "{one.project}"' if note.scope == "project" else f'thread "{one.name}"')
        for note, one in preview.similar_notes
    ]
    similar += [items[item.id] for item in preview.similar_items]
    sections = {
        "With it go:": _traces(preview),
        "These hold some of the same words, and stay unless you forget them too:": similar,
        "These came from it. They keep only what is their own:": [threads[child.id] for child in preview.children],
        "These projects overlap that folder or are its clones, and stay unless you forget them too:": [
            project.option for project in preview.nearby_projects
        ],
    }
    rest = (heading + listed(lines) for heading, lines in sections.items() if lines)
    return "\n".join([_heading(preview) + listed(going), *rest, *[_ELSEWHERE] * preview.reaches_other_machines])


def _heading(preview: Preview) -> str:
    target, removal = preview.target, preview.removal
    notes = {(note.thread_id, note.path) for note in removal.notes}
    counts = {"thread": removal.threads, "item": removal.items, "note": notes, "decision": removal.decisions}
    counted = ", ".join(plural(len(some), noun) for noun, some in counts.items() if some)
    period = "" if target.before in (None, math.inf) else f", from before {when(target.before or 0)}"
    in_project = "" if target.project is None else f", of the project {target.project}"
    return f"To be forgotten: {counted or 'old parts of notes or decisions'}{in_project}{period}."


def _traces(preview: Preview) -> list[str]:
    removal = preview.removal
    traces = [
        (removal.quoting_items, "item", "copies, hints, summaries and Rethread's own replies that may quote it"),
        (removal.titled, "title", "made from it"),
        ({(note.thread_id, note.path) for note in removal.cut_notes}, "note", "the old or inherited part"),
        (removal.cut_decisions, "decision", "the words that quote it; what was decided still holds"),
    ]
    return [f"{plural(len(some), noun)}: {what}" for some, noun, what in traces if some]
