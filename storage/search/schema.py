"""What the index holds: one document for each passage, and a marker that says how far it has got."""

from collections.abc import Sequence
from functools import cache, lru_cache

import xxhash
from tantivy import Occur, Query, Schema, SchemaBuilder, Searcher

from ..records import Item, Note

FORMAT = 10  # raise it with any change to the fields, the labels, `words` or `gaps`
TOKENIZER = "whitespace"

DIALOGUE = "dialogue"  # a message or a note
FROM_RETHREAD = "from_rethread"
MARKER = "marker"
REPLACED = "replaced"  # a version of a note that only other threads still read
TURNS = 2**24  # a passage's `place` is its thread's id times this, plus how many messages that thread has had
SOURCES = ("user", "assistant", "note", "call", "thinking", "other")

_WORTH_A_SET = 256


@cache
def schema() -> Schema:
    builder = SchemaBuilder()
    builder.add_text_field("words", tokenizer_name=TOKENIZER)
    builder.add_text_field("gaps", tokenizer_name=TOKENIZER, index_option="basic")
    builder.add_text_field("labels", tokenizer_name=TOKENIZER, index_option="basic")
    builder.add_bytes_field("marker", stored=True)
    builder.add_float_field("at", fast=True)
    for name in ("key", "start", "place", "digest", "source", "length", "asks"):
        builder.add_integer_field(name, fast=True, indexed=name == "key")
    return builder.build()


def key_of(record: Item | Note) -> int:
    return record.id if isinstance(record, Item) else -record.id


def source_of(item: Item) -> str:
    if item.kind == "task" or item.role == "teammate":  # which rank as the user's words do
        return "user"
    source = item.role if item.kind == "message" else item.kind
    return source if source in SOURCES else "other"


def label(name: str, value: object) -> str:
    """One token that stands for this value and no other."""
    return f"{name}:{str(value).encode(errors='surrogatepass').hex()}"


def note_label(note: Note) -> str:
    """The same for every version, but for those of a project's note, which are each a part of its text."""
    if note.scope == "project":
        return f"note:{note.id}"
    return f"note:{note.thread_id}:{xxhash.xxh3_128_hexdigest(note.path.encode(errors='replace'))}"


@lru_cache(maxsize=1024)
def labels(owner: str | None, thread_id: int, window: int, role: str, tool: str | None, from_rethread: bool) -> str:
    found = [label("owner", owner), label("thread", thread_id), label("window", window), label("role", role)]
    if tool:
        found += {label("tool", name.lower()) for name in (tool, tool.rpartition("__")[2])}
    if from_rethread:
        found.append(FROM_RETHREAD)
    return " ".join(found)


def labelled(token: str) -> Query:
    return Query.term_query(schema(), "labels", token, "basic")


def with_any_label(tokens: Sequence[str]) -> Query:
    """It adds nothing to a score. tantivy builds an automaton at each use of a set, which pays only for a large one."""
    if len(tokens) >= _WORTH_A_SET:
        return Query.const_score_query(Query.term_set_query(schema(), "labels", tokens), 0)
    return Query.const_score_query(any_of(*map(labelled, tokens)), 0)


def count_of(searcher: Searcher, query: Query) -> int:
    return searcher.search(query, 1).count  # pyright: ignore[reportAttributeAccessIssue]


def all_of(*queries: Query) -> Query:
    return Query.boolean_query([(Occur.Must, query) for query in queries])


def any_of(*queries: Query) -> Query:
    return Query.boolean_query([(Occur.Should, query) for query in queries])


def term(word: str) -> Query:
    return Query.term_query(schema(), "words", word, "freq")


def phrase(words: list[str], slop: int = 0) -> Query:
    return Query.phrase_query(schema(), "words", [*words], slop) if len(words) > 1 else term(words[0])
