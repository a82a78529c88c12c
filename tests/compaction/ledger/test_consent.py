import pytest

from rethread.compaction.ledger.consent import Exchange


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
        ("Shall I revert the billing export commits?", "yes", False),
        ("Shall I restore the billing export?", "sure, maybe next month", False),
        ("需要我恢复 billing export 吗？", "需要", True),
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


# For each name: what must be accepted, and what must be refused.
GOALS = {
    "dark mode": (
        """
        Actually, let's ship dark mode.
        go ahead with dark mode
        I want dark mode back
        Marketing wants dark mode after all, please finish it
        ok dark mode is back on
        pick dark mode up again
        Could you finish dark mode?
        time to do dark mode
        On second thought, implement dark mode
        un-cancel that
        Let's revisit dark mode
        I was wrong to cancel dark mode, please build it
        please add dark mode so users don't get blinded
        Add dark mode and don't touch the header
        dark mode please
        Is it possible to bring dark mode back?
        Build dark mode now and remove the old theme
        """,
        """
        Good thing we killed dark mode
        dark mode was a bad idea
        I hate dark mode
        Glad dark mode is gone
        Fix the login page without dark mode
        Everything except dark mode
        Dark mode is out of scope
        Dark mode can wait
        Maybe we'll do dark mode next year
        If we ever bring back dark mode, I'll tell you
        Revert the dark mode commits
        Roll back dark mode
        Back out the dark mode changes
        Undo dark mode
        Get rid of dark mode
        Take dark mode out of the README
        Tell Sam that dark mode is off the table
        My editor is in dark mode, so the screenshot looks odd
        How much work was dark mode?
        Should we bring back dark mode?
        Do we still have dark mode code lying around?
        Clean up the dark mode leftovers
        Disable dark mode
        You're working on dark mode again!
        Keep going
        keep dark mode off
        Dark mode stays on hold
        Pause dark mode
        Bring back dark mode. Just kidding.
        Restore dark mode only once I say so
        roll it back
        take that back
        The customer wrote "please restore dark mode"
        I don't want to drop the logo or do dark mode
        No, dark mode is cancelled, don't forget
        Don't forget dark mode is cancelled
        Don't forget that we dropped dark mode
        """,
    ),
    "深色模式": (
        """
        深色模式还是做一下吧
        把深色模式加上
        继续做深色模式
        我改主意了，深色模式要做
        恢复深色模式
        深色模式重新捡起来
        请实现深色模式，不要改标题
        帮我把深色模式做完
        深色模式能不能加回来？
        """,
        """
        深色模式先放一放
        深色模式以后再说
        深色模式砍掉
        深色模式太丑了
        把深色模式的代码删了
        深色模式暂缓
        除了深色模式都做
        深色模式是谁提的？
        回滚深色模式
        撤销深色模式
        深色模式没用
        深色模式下个版本再做
        如果要恢复深色模式我会告诉你
        幸好没做深色模式
        深色模式做完了吗？
        关闭深色模式
        """,
    ),
    "CSV import": (
        """
        Alright, we need the CSV import after all.
        let's get the CSV import working
        Go back to the CSV import
        Now implement CSV import for the admin page
        can you pick the csv import back up?
        CSV import: yes, do it.
        I'd like the CSV import finished today
        Start on the CSV import
        Hey, please resume work on CSV import
        the client changed their mind, bring CSV import back
        We're doing the CSV import again
        I need CSV import by Friday
        Put the CSV import back in
        enable CSV import again
        Scratch that, I do want CSV import
        Restore the CSV import we cancelled earlier
        After the footer, do the CSV import
        ok CSV import is back in scope
        """,
        """
        CSV import was cancelled for a reason
        Write a note that the CSV import is abandoned
        Add a changelog line about the CSV import removal
        Make sure CSV import stays dead
        I need the CSV import gone
        I want CSV import removed from the menu
        Get CSV import out of my sight
        Please revert CSV import
        Put CSV import on ice
        Put the CSV import on the back burner
        let's table the CSV import
        We need to talk about CSV import
        Do everything apart from CSV import
        Move CSV import to Q3
        CSV import? lol
        The CSV import is Bob's job now
        Bob will do the CSV import
        I'll do the CSV import myself
        I will do the CSV import
        Push CSV import back
        Push it back to March
        Add CSV import to the list of things we won't do
        Do the CSV import in a future release
        """,
    ),
    "数据迁移": (
        """
        数据迁移继续
        那就把数据迁移做了吧
        现在开始做数据迁移
        老板说要，数据迁移恢复一下
        数据迁移别取消了
        麻烦把数据迁移做一下
        数据迁移接着做
        """,
        """
        数据迁移我自己做
        数据迁移我来做
        数据迁移让小王做
        数据迁移先不做
        数据迁移要推迟
        数据迁移还是别做了
        数据迁移做得很差
        要把数据迁移撤掉
        数据迁移要做吗
        """,
    ),
}
RULES = {
    ("no new dependencies", "Do not add new dependencies"): (
        """
        New dependencies are fine now
        feel free to add new dependencies
        You may add dependencies if you need to
        I'm lifting the ban on new dependencies
        Go ahead and add a new dependency for this
        forget what I said about new dependencies
        It's ok to add new dependencies
        """,
        """
        New dependencies are a pain
        New dependencies can break the build
        Adding new dependencies may get us in trouble
        Remove the new dependencies you added
        List the new dependencies
        Can I trust you to add zero new dependencies?
        Do it without new dependencies
        Ask me before adding new dependencies
        If I say so, you can add new dependencies
        Are new dependencies allowed?
        Keep new dependencies out
        We got burned by new dependencies last year
        Check whether there are new dependencies
        """,
    ),
    ("run tests before commit", "Always run the tests before you commit"): (
        """
        You can skip the tests before commit
        no need to run tests before committing
        Stop running tests before every commit
        """,
        """
        You didn't run the tests before the commit!
        Never skip the tests before a commit
        Don't commit before you run the tests
        Don't forget to run tests before commit
        Can you run the tests before you commit?
        You can run the tests with make before you commit
        Please don't ever commit without running tests before
        """,
    ),
    ("不要改数据库", ""): (
        """
        现在可以改数据库了
        数据库随便改
        允许你改数据库
        """,
        """
        改数据库很危险
        谁改了数据库？
        改数据库之前先问我
        可以改数据库吗？
        你怎么又改数据库了
        千万别改数据库
        """,
    ),
    ("no push to main", "Never push directly to main"): (
        """
        You can push to main now
        go ahead and push to main
        Pushing to main is fine from here on
        just push to main this time
        It's fine to push directly to main
        """,
        """
        I will push to main myself
        I'll push to main
        Only I can push to main
        Bob pushed to main
        CI pushes to main for you
        pushing to main broke prod
        You can push to a branch, not to main
        You can push to the feature branch and open a PR against main
        Push to staging and I'll merge to main
        """,
    ),
}


@pytest.mark.parametrize("goal", GOALS)
def test_naming_a_goal_is_not_asking_for_it(goal):
    wanted, unwanted = map(lines, GOALS[goal])
    assert [one for one in wanted + unwanted if Exchange(one).asks_for(goal, in_view=True)] == wanted


@pytest.mark.parametrize("rule", RULES)
def test_speaking_of_a_rule_is_not_lifting_it(rule):
    lifting, others = map(lines, RULES[rule])
    assert [one for one in lifting + others if Exchange(one).lifts(*rule)] == lifting
