"""The one story that every client must get through. All its assertions are about what the model was sent."""

from rethread.compaction.hint import HINT_MARK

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
    """The request's one hint."""
    _, *hints = request.text.split(HINT_MARK)
    assert len(hints) == 1, f"the request holds {len(hints)} hints"
    return hints[0].partition("Call first:")[0]


def survive_three_compactions(driver, *, summarised, checkpoints=True):
    """Play it on a client that is set up. `summarised` is whether the client should write summaries of its own."""
    (driver.sandbox.project / "deploy.log").write_text(f"release ticket {FACT}\n", encoding="utf-8")
    *_, looked = driver.say(
        f"Add a {CANCELLED} to the shop, and look at the deploy log first.", driver.shell("cat deploy.log"), "I have."
    )
    assert FACT in looked.text
    driver.say(CANCELLING, driver.tool("record_decision", kind="cancel_goal", target=CANCELLED, source=CANCELLING))

    for window, request in enumerate(REQUESTS, start=2):
        # Enough work that a note written after it falls in the window's last quarter.
        saving = [driver.shell("seq 1500"), driver.tool("write_note", path="checkpoint.md", text=f"At step {window}.")]
        first = driver.say_and_compact(request, *saving * checkpoints)
        hint = hint_in(first)
        assert f"window {window}." in hint.splitlines()[0]
        assert request in hint
        assert any("CANCELLED" in line and CANCELLED in line for line in hint.splitlines())
        assert (f"At step {window}." in hint) == checkpoints
        assert "tokens are left" not in first.text
        assert (SUMMARY in first.text) == summarised
    assert FACT not in first.text
    assert bool(driver.model.sent("summary")) == summarised

    asked, answered = driver.say("What was the ticket?", driver.tool("search_history", query="release ticket"), "That.")
    assert FACT not in asked.text
    assert FACT in answered.text
    driver.quit()
    assert driver.sandbox.survivors() == []
