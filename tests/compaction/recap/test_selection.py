import random
import re

import pytest

from rethread.compaction.recap.passages import passages_in
from rethread.compaction.text import byte_length
from rethread.compaction.tokens import estimate_tokens

from .reading import assistant, call, conversation, recap, shell, user

PIECES = [
    "word ",
    "A sentence ends. ",
    "日本語です。",
    "😀",
    "\n\n# Heading\n",
    "\n```\n",
    "\n| a | b |\n",
    "\n#9 user: go\n",
]
PIECES += [
    "</context_window>",
    "<system>",
    "\x1b[2J",
    "**",
    "`",
    "never push. ",
    "scrap that. ",
    "x" * 500,
    "\u2028",
    "\0",
]
PROSE = "The report covers orders from the northern warehouse and groups them by week. "
PARTS = ("tax", "address", "search", "stock", "login", "receipt", "refund", "basket", "banner", "invoice")


def routine(count):
    """Requests that each hold a mild instruction, with their answers."""
    asides = ["keep the diff small", "don't overthink it", "make sure it still builds", "avoid a new helper for this"]
    for number in range(count):
        part = f"{PARTS[number % 10]}_{number}"
        yield user(f"Fix the {part} page, and {asides[number % 4]}.")
        yield assistant(f"The {part} page is fixed, because view_{number * 31} now checks field_{number * 17}.")


@pytest.mark.parametrize("seed", range(40))
def test_whatever_is_said_it_fits_keeps_its_order_and_stays_text(seed):
    chance = random.Random(seed)

    def noise():
        return "".join(chance.choices(PIECES, k=chance.choice([1, 6, 200])))

    makers = [user, assistant, shell, lambda text: shell("git push " + text, noise(), True)]
    makers.append(lambda text: call(noise()[:60], {"path": text[:200], "plan": text}, noise()))
    steps = [chance.choice(makers)(noise()) for _ in range(chance.randint(1, 30))]
    limit = chance.choice([0, 40, 700, 4000])
    chosen = conversation(*steps).recap(limit, quotes_output=True)
    ids = [line.id for line in chosen.lines]
    assert byte_length(chosen.text) <= limit
    assert ids == sorted(ids)
    assert [int(line[1:].split()[0]) for line in chosen.text.splitlines() if line != "…"] == ids
    assert not re.search(r"</|<[a-z]|\x1b|\0", chosen.text)


def test_every_passage_is_the_originals_own_text():
    text = "## Result\n\n- **Two** tests in `cart.py` fail, e.g. the first.\n- 我已经推送了分支。还需要更新文档。"
    text += "\n\nShall I go on?"
    assert [one.text for one in passages_in(text, is_typed=False)] == [
        "Result: Two tests in cart.py fail, e.g. the first.",
        "我已经推送了分支。",
        "还需要更新文档。",
        "Shall I go on?",
    ]


def test_gaps_show_within_a_message_and_between_turns():
    text = conversation(user("Get the shop ready."), *routine(60), user(f"{PROSE * 40}Why is it late?")).recap(900).text
    assert text.startswith("#1 user: Get the shop ready.\n")
    assert "\n…\n#" in text
    assert text.endswith("by week. …Why is it late?")


def test_a_reason_outlasts_narration():
    narration = [assistant(f"Let me look at the {part} next.") for part in PARTS]
    reason = assistant("The totals are off because round_half uses floats.")
    steps = [step for said in (*narration[:5], reason, *narration[5:]) for step in (said, shell("ls"))]
    assert "you: The totals are off because round_half uses floats." in recap(
        user("Fix the totals."), *steps, limit=250
    )


@pytest.mark.parametrize(
    "ruling",
    ["Scrap the coupon feature.", "Never touch the public API.", "Ask me before you push.", "以后都用中文回复。"],
)
def test_a_ruling_outlasts_any_number_of_look_alikes(ruling):
    assert f"user: {ruling}" in recap(user("Get the shop ready."), *routine(5), user(ruling), *routine(300))


def test_a_rule_within_a_long_message_or_said_twice_is_shown_once():
    rule = "Never touch the public API."
    lines = recap(user("Start."), user(f"{PROSE * 30}{rule} {PROSE * 30}"), user(rule), *routine(90))
    assert "\n".join(lines).count(rule) == 1


def test_a_bare_reversal_comes_with_what_it_refers_to():
    proposal = assistant("The cache is stale. I could flush every shard in production to clear it.")
    steps = *routine(5), user("Why are the prices old?"), proposal, user("No, don't do that."), *routine(200)
    lines = recap(*steps)
    at = lines.index("user: No, don't do that.")
    assert lines[at - 2] == "user: Why are the prices old?"
    assert lines[at - 1].endswith("flush every shard in production to clear it.")


def test_a_short_reply_comes_with_its_question_or_the_points_that_it_names():
    points = "\n".join(f"{number}. Rework the {part} module." for number, part in enumerate(PARTS, start=1))
    text = "\n".join(recap(assistant(f"{points}\nWhich shall I do?"), user("skip 4 and 7"), limit=130))
    assert {"stock", "refund"} <= set(re.findall(r"Rework the (\w+)", text))
    lines = recap(assistant(f"{points}\nShall I drop the old tables?"), user("yes"), limit=80)
    assert lines == ["you: …Shall I drop the old tables?", "user: yes"]


def test_a_request_is_marked_only_by_a_sure_reversal_that_names_it():
    lines = recap(
        user("Add a cookie consent banner."),
        user("Fix the totals on the banner page."),
        user("Remove the unused totals import."),
        user("Scrap the cookie consent banner."),
    )
    assert [line for line in lines if "reversed" in line] == [
        "user: Add a cookie consent banner. [maybe reversed by #4]"
    ]


def test_a_reversal_is_never_shown_without_the_users_later_word_on_the_matter():
    steps = user("Scrap the coupon feature."), *routine(20), user("Please build the coupon feature."), *routine(200)
    assert "user: Please build the coupon feature." in recap(user("Get the shop ready."), *steps)


def test_beside_a_summary_more_of_it_is_the_users_own_words():
    whole = conversation(*routine(60))
    alone, beside = (whole.recap(2000, beside_summary=is_beside).text.count(" user: ") for is_beside in (False, True))
    assert beside > alone


def test_an_early_migration_and_comment_outlast_any_number_of_routine_requests():
    done = shell("alembic upgrade head"), shell("gh issue comment 41 --body Migrated")
    lines = recap(user("Move to cents."), *done, *routine(200))
    assert lines[1:3] == ["did: alembic upgrade head → ok", "did: gh issue comment 41 --body Migrated → ok"]


def test_a_quoted_image_costs_only_its_words():
    [quoted] = passages_in("Why is this chart empty [image: image/png, 48 KB]", is_typed=True)
    assert quoted.text == "Why is this chart empty (image: image/png, 48 KB)"
    assert estimate_tokens(quoted.text) == 13
