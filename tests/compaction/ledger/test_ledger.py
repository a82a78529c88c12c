from contextlib import suppress
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rethread.compaction.ledger.state import Ledger, describe, flag_summary
from rethread.compaction.ledger.words import has_all, stems
from rethread.storage.errors import RethreadError
from rethread.storage.records import Decision, DecisionKind, Item

KINDS = get_args(DecisionKind)


def event(kind, target="kafka migration", source=None, **fields):
    return Decision(1, 1, kind, target, source_item=source, **fields)


def ledger_after(*events):
    ledger = Ledger()
    for decision in events:
        ledger.apply(ledger.fully_named(decision))
    return ledger


def test_cancelling_replacing_and_undoing_read_differently():
    labels = [
        describe(ledger_after(event("add_goal"), event(kind, source=5)).entries()[0])[0]
        for kind in ("cancel_goal", "replace_solution", "undo_implementation", "defer_goal", "complete_goal")
    ]
    assert labels == [
        "CANCELLED, do not resume (#5)",
        "goal stands, approach replaced (#5)",
        "goal stands, work rolled back (#5)",
        "deferred, wait until asked (#5)",
        "done, do not redo (#5)",
    ]


def test_the_approach_that_was_replaced_does_not_read_as_current():
    added, replaced = event("add_goal", text="use Redis"), event("replace_solution", text="use files")
    assert describe(ledger_after(added, replaced).entries()[0])[1].endswith("now: use files; before that: use Redis")


@given(
    st.lists(
        st.tuples(
            st.sampled_from(KINDS),
            st.sampled_from(["kafka migration", "Migrating Kafka", "kafka", "kafka migration v2"]),
            st.none() | st.integers(1, 9),
        )
    )
)
def test_without_a_later_user_message_no_series_of_events_revives_a_goal(attempts):
    events = [event("cancel_goal", source=10), *(event(*attempt, after_item=20) for attempt in attempts)]
    ledger, recorded = Ledger(), []
    for decision in events:
        with suppress(RethreadError):
            ledger.apply(decision)
            recorded.append(decision)
    assert [entry.status for entry in ledger.entries() if not entry.is_constraint][-1:] == ["cancelled"]
    assert ledger.entries("active", "deferred", "done") == []
    assert Ledger(recorded).entries() == ledger.entries()


def test_a_later_user_message_or_the_user_in_person_restores_a_goal():
    for restore in (event("restore_goal", source=11), event("restore_goal", by_user=True)):
        assert ledger_after(event("cancel_goal", source=10), restore).entries("active")


def test_a_cancellation_with_no_source_yields_only_to_a_message_that_came_after_it():
    cancelled = event("cancel_goal", after_item=20)
    with pytest.raises(RethreadError, match="later message"):
        ledger_after(cancelled, event("restore_goal", source=20))
    assert ledger_after(cancelled, event("restore_goal", source=21)).entries("active")


def test_a_constraint_is_dropped_only_by_a_later_message():
    rule = event("update_constraint", "no force push", source=4)
    for source in (None, 4):
        with pytest.raises(RethreadError, match="later message"):
            ledger_after(rule, event("drop_constraint", "force push", source))
    assert ledger_after(rule, event("drop_constraint", "force push", 5)).entries("dropped")


@pytest.mark.parametrize(
    ("attempt", "candidates"),
    [
        (event("cancel_goal", "cache"), "'page cache'.*'redis cache'"),
        (event("cancel_goal", "redis cache tests"), "'redis cache'"),
        (event("complete_goal", "billing"), "'page cache'.*'redis cache'"),
        (event("restore_goal", "redis cache"), "is active"),
    ],
)
def test_an_ambiguous_or_impossible_event_is_refused_with_the_candidates(attempt, candidates):
    ledger = ledger_after(event("add_goal", "redis cache"), event("add_goal", "page cache"))
    before = ledger.entries()
    with pytest.raises(RethreadError, match=candidates):
        ledger.apply(ledger.fully_named(attempt))
    assert ledger.entries() == before


@pytest.mark.parametrize(
    ("one", "other"), [("plan A", "plan B"), ("US launch", "IT launch"), ("C++ port", "C# port"), ("方案 A", "方案 B")]
)
def test_names_that_differ_by_one_character_are_different_goals(one, other):
    ledger = ledger_after(event("add_goal", one), event("add_goal", other), event("cancel_goal", one))
    assert [entry.name for entry in ledger.entries("active")] == [other]


@pytest.mark.parametrize(
    ("text", "target", "expected"),
    [
        ("We are migrating orders to KAFKA.", "the Kafka migration", True),
        ("class KafkaMigrationJob:", "kafka migration", True),
        ("run kafka_migrations.py", "kafka migration", True),
        ("Kafka is up.", "kafka migration", False),
        ("the catalogue is rediscovered", "redis cat", False),
        ("two retries, then the policies", "retry policy", True),
        ("先迁移Redis的缓存", "redis 缓存迁移", True),
        ("先迁移数据", "缓存迁移", False),
        ("a plan for lunch", "plan A", False),
    ],
)
def test_a_text_holds_a_target_whatever_the_order_and_endings(text, target, expected):
    assert has_all(text, stems(target)) is expected


def test_a_summary_is_flagged_at_the_line():
    ledger = ledger_after(event("cancel_goal", source=7))
    notice = "['kafka migration' was CANCELLED (#7)]"
    assert flag_summary("Pending:\n- migrate to Kafka", ledger) == f"Pending:\n- migrate to Kafka {notice}"


@pytest.mark.parametrize("name", ["dry run", "fly.io deploy", "dying skies", "İstanbul trip", "US", "éty", "ability"])
def test_a_name_holds_itself_however_the_stemmer_respells_it(name):
    assert has_all(name, stems(name))


@given(st.from_regex(r"[a-zA-Zİé]{1,5}(y|ys|ied|ies|ying|ily|bility|ational|ization|enci|e|l)?", fullmatch=True))
def test_any_word_holds_its_own_stem(word):
    assert has_all(f"the {word} part", stems(word)) or word == "a" or word.isupper()  # case can make a name


def test_a_short_name_marks_texts_too_unless_another_goal_shares_it():
    cancelled = [event("add_goal", "quarterly PDF report"), event("cancel_goal", "PDF report")]
    [found] = ledger_after(*cancelled).called_off_in("Next, the PDF report.")
    assert found.target == "quarterly PDF report"
    ledger = ledger_after(*cancelled, event("add_goal", "weekly PDF report"))
    assert ledger.called_off_in("Next, the weekly PDF report.") == []
    assert (
        Ledger([cancelled[0], event("cancel_goal", cancelled[0].target, short_name="report")]).called_off_in("A report")
        == []
    )


def test_a_cancelled_goal_does_not_return_in_other_words():
    with pytest.raises(RethreadError, match="is cancelled"):
        ledger_after(event("cancel_goal", source=10), event("add_goal", "KafkaMigration"))


def test_punctuation_is_not_the_users_word():
    with pytest.raises(RethreadError, match="later message"):
        ledger_after(event("cancel_goal"), event("restore_goal", source_words="..."))


def test_the_users_rule_is_reworded_only_on_the_same_message_or_a_later_one():
    def rule(text, source):
        return event("update_constraint", "pushing", source, text=text)

    for source in (None, 3):
        with pytest.raises(RethreadError, match="later message"):
            ledger_after(rule("never to main", 4), rule("allowed now", source))
    for first, second in ((4, 4), (4, 5), (None, None)):
        assert ledger_after(rule("never", first), rule("not to main", second)).entries()[0].description == "not to main"


@pytest.mark.parametrize(
    ("recorded", "given"),
    [
        ("mysql to postgres", "postgres to mysql"),
        ("sync to s3", "sync from s3"),
        ("mysql → postgres", "postgres → mysql"),
        ("redis cache warm-up", "cache"),
        ("billing export tests", "billing export"),
        ("tests for billing export", "billing export"),
        ("中文转英文", "英文转中文"),
    ],
)
def test_a_name_that_is_not_clearly_the_goals_cancels_nothing_and_can_be_a_goal_of_its_own(recorded, given):
    with pytest.raises(RethreadError, match=f"could mean: '{recorded}'"):
        ledger_after(event("add_goal", recorded), event("cancel_goal", given))
    ledger = ledger_after(event("add_goal", recorded), event("add_goal", given), event("cancel_goal", given))
    assert [entry.name for entry in ledger.entries("active")] == [recorded]


def test_a_replay_keeps_what_an_earlier_version_accepted():
    stored = [
        event("cancel_goal", "résumé parser", 1),
        event("add_goal", "resume parser"),
        event("cancel_goal", "logo", 2),
        event("restore_goal", "logo", source_words="the"),
    ]
    assert [(entry.name, entry.status) for entry in Ledger(stored).entries()] == [
        ("logo", "active"),
        ("resume parser", "active"),
        ("résumé parser", "cancelled"),
    ]


def message(item_id, role):
    return Item(item_id, 1, 1, role, "message", None, None, 0, 0, False, False, 0, False, None, None, b"")


@pytest.mark.parametrize(
    ("goal", "text", "item", "expected"),
    [
        ("error report", "Next: the error report.", None, True),
        ("error report", "One error is left. I will report back.", None, False),
        ("error report", "if error != nil { report(it) }", None, False),
        ("error report", "Write a report that lists each error.", message(5, "user"), True),
        ("error report", "Run it and report any error.", message(20, "user"), False),
        ("error report", "Where is the error report?", message(20, "user"), True),
        ("café order", "Print the CAFE orders", None, True),
        ("postgres to mysql", "Move from postgres to mysql", None, True),
        ("postgres to mysql", "Move mysql to postgres", None, False),
        ("短信登录", "完成短信验证码登录", None, True),
        ("短信登录", "短信发不出去。先修登录页", None, False),
    ],
)
def test_the_mark_lands_where_a_text_speaks_of_the_goal(goal, text, item, expected):
    assert bool(ledger_after(event("cancel_goal", goal, 10)).called_off_in(text, item)) is expected


def test_the_answer_to_a_goals_request_is_marked_though_it_does_not_name_the_goal():
    ledger = ledger_after(event("add_goal", source=4), event("cancel_goal", source=10))
    assert ledger.called_off_in("I will set up Kafka.", message(5, "assistant"))
    assert not ledger.called_off_in("Kafka is up.", message(9, "assistant"))


def test_other_work_whose_name_includes_a_cancelled_word_is_not_marked():
    ledger = ledger_after(
        *(event("add_goal", name) for name in ("cache", "redis cache warm-up")), event("cancel_goal", "cache")
    )
    assert not ledger.called_off_in("Next: the redis cache warm-up")
    assert ledger.called_off_in("Next: the cache")
