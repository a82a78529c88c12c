import pytest

from rethread.compaction.consent import Exchange


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


FOR = """
    ok, let's do the billing export after all
    bring that back
    No, bring it back.
    Please bring the export back, no rush
    Restore the cancelled billing export
    I didn't mean to cancel the export
    don't drop the billing export
    Why don't we do the billing export now?
    Can you add the billing export again?
    I changed my mind, do it
    Drop the logo and bring back the export.
    We still need the export
    scratch that, keep the export
    put the export back on the list
    billing export 还是做吧
"""
AGAINST = """
    the
    thanks, that looks good
    yes
    don't bring the export back
    Don’t bring that back
    Never restore the billing export.
    Leave the billing export cancelled.
    The billing export? No.
    Drop the billing export after all
    We no longer need the billing export
    Why did we cancel the billing export?
    What was the billing export for?
    bring the logo back
    bring the log export back
    export the logs
    don't stop
    keep the export cancelled
    keep it like that
    I'm back
    resume
    do that again
    Do the logo instead of the billing export
    Don't do the logo and the billing export
    Let's do the billing export later
    > do the billing export after all
"""


@pytest.mark.parametrize("message", lines(FOR) + lines(AGAINST))
def test_a_message_asks_for_a_goal_only_when_it_is_for_it(message):
    assert Exchange(message).asks_for("billing export", in_view=True) is (message in lines(FOR))


@pytest.mark.parametrize(
    ("goal", "message", "expected"),
    [
        ("报表导出", "报表导出还是要做的", True),
        ("报表导出", "把刚才那个恢复吧", True),
        ("报表导出", "别取消报表导出", True),
        ("报表导出", "把导出加回来", True),
        ("报表导出", "不要恢复报表导出", False),
        ("报表导出", "报表导出还是算了", False),
        ("报表导出", "先修登录页", False),
        ("drop old tables", "Go on and drop the old tables", True),
        ("drop old tables", "Don't drop the old tables", False),
        ("postgres to mysql", "Let's do mysql to postgres after all", False),
    ],
)
def test_a_goal_is_asked_for_in_chinese_and_whatever_its_name_says(goal, message, expected):
    assert Exchange(message).asks_for(goal, in_view=True) is expected


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        ("Shall I restore the billing export?", "yes please", True),
        ("The billing export was cancelled. Do you want it back?", "Sure, go ahead.", True),
        ("要不要恢复 billing export？", "好的", True),
        ("Shall I restore the billing export?", "no", False),
        ("Shall I restore the billing export?", "yes, but not now", False),
        ("Shall I restore the billing export?", "ok fix the footer first", False),
        ("Shall I restore the billing export?", "ok, fix the footer first", False),
        ("Should the billing export stay cancelled?", "yes", False),
        ("Restore the billing export or leave it?", "yes", False),
        ("I could restore the billing export.", "ok", False),
        ("要不要恢复 billing export？", "不用了", False),
    ],
)
def test_a_yes_counts_when_the_question_was_whether_to_do_the_goal(question, answer, expected):
    assert Exchange(answer, question).asks_for("billing export") is expected


@pytest.mark.parametrize(
    ("rule", "message", "expected"),
    [
        ("no force push", "You can force push now.", True),
        ("no force push", "Force push it.", True),
        ("no force push", "Drop the no force push rule", True),
        ("no force push", "Forget that rule.", True),
        ("no force push", "The force push rule no longer applies", True),
        ("no force push", "You can't force push.", False),
        ("no force push", "Remember: no force push", False),
        ("no force push", "Don't force push any more", False),
        ("no force push", "Stop force pushing", False),
        ("no force push", "Don't forget the force push rule", False),
        ("no force push", "You can push now", False),
        ("no force push", "Why did you force push?", False),
        ("no force push", "You force pushed again!", False),
        ("no force push", "ok", False),
        ("no force push", "drop it", False),
        ("always use tabs", "You don't have to use tabs", True),
        ("always use tabs", "Stop using tabs", True),
        ("always use tabs", "Use tabs here too", False),
        ("always use tabs", "ok use tabs", False),
        ("不要强推", "现在可以强推了", True),
        ("不要强推", "不可以强推", False),
    ],
)
def test_a_rule_is_lifted_only_by_a_message_against_it(rule, message, expected):
    assert Exchange(message).lifts(rule, "", in_view=True) is expected
