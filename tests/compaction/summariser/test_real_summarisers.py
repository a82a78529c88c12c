"""Transport and overflow against real servers, not summary quality. See docs/reference/summariser.md."""

import os

import pytest

from rethread.compaction.summariser.client import Overflow, open_client
from rethread.compaction.summariser.protocols import Prompt
from rethread.compaction.summariser.settings import SummariserSettings
from rethread.compaction.tokens import estimate_tokens
from tests.compaction.summariser.summarising import item, summary_of

WINDOW = 1024
INSTRUCTIONS = "Answer in one short sentence: what does the user want?"


@pytest.fixture(params=["LLAMA-openai", "LLAMA-anthropic", "OLLAMA-ollama", "OLLAMA-openai", "OLLAMA-anthropic"])
def settings(request, tmp_path):
    server, api = request.param.split("-")
    url = os.environ.get(f"TEST_{server}_URL")
    if not url:
        pytest.skip(f"set TEST_{server}_URL to a server with a window of {WINDOW} tokens")
    prompt_file = tmp_path / "prompt.md"
    prompt_file.write_text(INSTRUCTIONS, encoding="utf-8")
    model = os.environ.get("TEST_MODEL", "smol")
    return SummariserSettings(api=api, url=url, model=model, prompt_file=str(prompt_file), max_parts=1)


async def ask(settings, text, limit=8):
    async with open_client(settings) as model:
        return await model.ask(Prompt(INSTRUCTIONS, text), estimate_tokens(INSTRUCTIONS + text), limit)


async def test_a_reply_at_the_limit_is_known_to_be_cut(settings):
    reply = await ask(settings, "Write a long story about a lighthouse.", limit=3)
    assert reply.text and reply.ran_out and reply.reply_tokens == 3


async def test_a_cached_prompt_that_counts_low_is_not_taken_for_a_cut(settings):
    text = " international" * 300
    first, again = await ask(settings, text), await ask(settings, text)
    assert 300 < first.prompt_tokens == again.prompt_tokens < estimate_tokens(text) / 2


@pytest.mark.parametrize("words", [WINDOW + 20, WINDOW * 3])
async def test_an_overflow_is_noticed(settings, words):
    with pytest.raises(Overflow):
        await ask(settings, " the" * words)


async def test_a_window_too_long_for_the_model_is_summarised_from_its_newest_items(settings):
    # A tiny model rambles on anything harder, and is then rightly refused.
    items = [item(id, "All tests pass. " * 200) for id in (1, 2, 3)]
    items.append(item(4, "What is the capital of France?"))
    notice, summary = (await summary_of(items, settings, max_tokens=300)).split("\n", 1)
    assert "3 items from #1 to #3" in notice and summary.strip()
