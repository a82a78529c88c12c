import pytest

from .drivers.claude_code import ClaudeCode
from .drivers.codex import Codex
from .drivers.opencode import OpenCode1, OpenCode2
from .drivers.pi import Pi
from .scenario import survive_three_compactions


@pytest.mark.parametrize("client", [ClaudeCode, Codex, OpenCode1, OpenCode2, Pi])
def test_the_hint_arrives_beside_each_summary(start, client):
    driver = start(client)
    driver.set_up()
    survive_three_compactions(driver, summarised=True)


@pytest.mark.parametrize("checkpoints", [True, False])
@pytest.mark.parametrize("client", [ClaudeCode, Pi])
def test_with_reset_the_hint_and_a_recap_replace_each_summary_with_or_without_a_note(start, client, checkpoints):
    driver = start(client)
    driver.set_up("--reset")
    survive_three_compactions(driver, summarised=False, checkpoints=checkpoints, with_recap=True)


@pytest.mark.parametrize("checkpoints", [True, False])
def test_with_reset_codex_gets_the_hint_alone_and_its_closing_call_fetches_the_recap(start, checkpoints):
    driver = start(Codex)
    driver.set_up("--reset")
    survive_three_compactions(driver, summarised=False, checkpoints=checkpoints)
    assert "Call first: read_history()" in driver.model.sent()[-1].text
