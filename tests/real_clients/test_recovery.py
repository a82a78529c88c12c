import pytest

from .claude_code import ClaudeCode
from .codex import Codex
from .opencode import OpenCode1, OpenCode2
from .pi import Pi
from .scenario import survive_three_compactions


@pytest.mark.parametrize("client", [ClaudeCode, Codex, OpenCode1, OpenCode2, Pi])
def test_the_hint_arrives_beside_each_summary(start, client):
    driver = start(client)
    driver.set_up()
    survive_three_compactions(driver, summarised=True)


@pytest.mark.parametrize("client", [ClaudeCode, Codex, Pi])
def test_with_reset_the_hint_replaces_each_summary(start, client):
    driver = start(client)
    driver.set_up("--reset")
    survive_three_compactions(driver, summarised=False)


@pytest.mark.parametrize("client", [ClaudeCode, Pi])
def test_with_no_checkpoint_the_client_falls_back_on_its_summary(start, client):
    driver = start(client)
    driver.set_up("--reset")
    survive_three_compactions(driver, summarised=True, checkpoints=False)


def test_with_no_checkpoint_a_reset_in_codex_still_carries_the_request(start):
    driver = start(Codex)
    driver.set_up("--reset")
    survive_three_compactions(driver, summarised=False, checkpoints=False)
