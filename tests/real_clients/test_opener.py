import pytest

from rethread.compaction.opener import OPENER_MARK

from .drivers.claude_code import ClaudeCode
from .drivers.codex import Codex
from .drivers.gemini import GeminiCli
from .drivers.opencode import OpenCode1, OpenCode2
from .drivers.pi import Pi
from .scenario import REQUESTS

RULE = "Always run migrations on a copy first."
STATE = "Two of the five columns are renamed, and the VAT column is next."


@pytest.mark.parametrize("client", [ClaudeCode, Codex, GeminiCli, OpenCode1, OpenCode2, Pi])
def test_the_next_conversation_opens_with_the_rules_and_where_the_last_one_stopped(start, client):
    driver = start(client)
    driver.set_up()
    (driver.sandbox.project / ".git").mkdir()
    (driver.sandbox.project / ".git" / "HEAD").write_text("ref: refs/heads/invoices\n", encoding="utf-8")
    assert OPENER_MARK not in driver.say(REQUESTS[0], STATE)[0].text
    driver.start_afresh()
    driver.sandbox.rethread("rules", "add", RULE)

    opener = driver.say("Good morning.", "Good morning to you.")[0].text.partition(OPENER_MARK)[2]
    assert all(words in opener for words in (RULE, "on this branch, invoices", REQUESTS[0], STATE))
    later = driver.say("Carry on.", "I will.")[0].text
    assert (later.count(OPENER_MARK), later.count(RULE)) == (1, 1)
    driver.quit()
    assert STATE not in driver.sandbox.rethread("recap")  # the opener is not taken for the user's words


@pytest.mark.parametrize("client", [OpenCode2, Pi])
def test_a_client_that_stores_no_opener_is_told_the_rules_again_when_it_resumes(start, client):
    driver = start(client)
    driver.set_up()
    driver.sandbox.rethread("rules", "add", RULE)
    driver.say(REQUESTS[0], STATE)
    driver.resume()
    assert driver.say("Carry on.", "I will.")[0].text.count(RULE) == 1
