"""The one story that every client must get through. All its assertions are about what the model was sent."""

import re

from rethread.compaction.hint import HINT_MARK
from rethread.compaction.recap.conversation import RECAP_MARK

from .scripted_model import SUMMARY

FACT = "ZX-48213-QK"
CANCELLED = "Redis cache"
CANCELLING = "Scrap the Redis cache, we do not need it after all."
REQUESTS = (
    "Now rename the invoice columns in the export, and keep their order.",
    "Next, make the monthly report print its totals in euros.",
    "Finally, write the migration for the archived customers table.",
)


def hint_in(request):
    """The request's one hint, with the recap that may follow it."""
    _, *hints = request.text.split(HINT_MARK)
    assert len(hints) == 1, f"the request holds {len(hints)} hints"
    return re.match(
        r"(?s).*?(?:Call first|keep a checkpoint):[^\n]*(?:\n\n\[Rethread recap\](?:[^\n]|\n(?=[#…]))*)?", hints[0]
    )[0]


def survive_three_compactions(driver, *, summarised, checkpoints=True, with_recap=False):
    """Play it on a client that is set up. `summarised` is whether the client should write summaries of its own."""
    (driver.sandbox.project / "deploy.log").write_text(f"release ticket {FACT}\n", encoding="utf-8")
    *_, looked = driver.say(
        f"Add a {CANCELLED} to the shop, and look at the deploy log first.", driver.shell("cat deploy.log"), "I have."
    )
    assert FACT in looked.text
    driver.say(CANCELLING, driver.tool("record_decision", kind="cancel_goal", target=CANCELLED, source=CANCELLING))

    for window, request in enumerate(REQUESTS, start=2):
        saving = [
            driver.shell(f"mkdir draft{window} && rmdir draft{window}"),
            driver.tool("write_note", path="checkpoint.md", text=f"At step {window}."),
        ]
        first = driver.say_and_compact(request, *saving * checkpoints)
        hint = hint_in(first)
        assert f"window {window}." in hint.splitlines()[0]
        assert hint.count(request) == 1
        assert (f"did: rmdir draft{window} → ok" in hint) == checkpoints
        assert (RECAP_MARK in hint) == with_recap
        assert any("CANCELLED" in line and CANCELLED in line for line in hint.splitlines())
        assert (f"At step {window}." in hint) == checkpoints
        assert "tokens are left" not in first.text
        assert (SUMMARY in first.text) == summarised
    assert FACT not in first.text
    assert bool(driver.model.sent("summary")) == summarised

    asked, answered = driver.say("What was the ticket?", driver.tool("search_history", query="release ticket"), "That.")
    assert FACT not in asked.text
    assert FACT in answered.text
    recap = driver.say("Where were we?", driver.tool("read_history"), "There.")[-1].text.rpartition(RECAP_MARK)[2]
    assert all(words in recap for words in (*REQUESTS, "Where were we?"))
    driver.quit()
    assert driver.sandbox.survivors() == []
