import sys
from importlib import import_module, metadata

import pytest

from rethread.adapters import extras
from rethread.adapters.conversation import Conversation
from rethread.api import BlockingRethread
from tests.adapters.drivers import DRIVERS
from tests.api.library.test_messages import SECRET, claude_step
from tests.providers import text


def said(*texts):
    return [{"role": "user" if text.islower() else "assistant", "content": text} for text in texts]


@pytest.mark.parametrize(
    ("history", "new"),
    [
        (["go", "OK", "more", "OK", "next"], ["next"]),
        (["go", "OK", "more", "OK", "more", "OK"], ["more", "OK"]),
        (["more", "OK"], []),
        (["go"], ["go"]),
    ],
)
def test_only_what_follows_the_stored_history_is_new_though_words_recur(history, new):
    with BlockingRethread() as rethread:
        first, restarted = (Conversation("t", 8000, {"rethread": rethread}) for _ in range(2))
        first.wait(first.add(said("go", "OK", "more", "OK")))
        restarted.wait(restarted.load())
        assert first.unstored(said(*history)) == restarted.unstored(said(*history)) == said(*new)


@pytest.mark.parametrize(
    ("history", "new"),
    [
        (["go", f"KEY {SECRET}", "more", "OK", "read", "next"], ["next"]),
        (["go", f"KEY {SECRET}", "next"], ["next"]),
        (["go", f"KEY {SECRET}", "more"], ["more"]),
        (["more", "OK", "read", "A PERSON REPLIED", "next"], ["A PERSON REPLIED", "next"]),
        (["other", "OK", "next"], ["other", "OK", "next"]),
        (["go", "next"], ["go", "next"]),
    ],
)
def test_a_history_without_reasoning_or_calls_is_known_after_a_compaction_a_failure_and_a_restart(history, new):
    reply = [{"type": "thinking", "thinking": "Hm.", "signature": "s"}, text("O"), text("K")]
    with BlockingRethread() as rethread:
        thread = rethread.thread("t")
        rethread.wait(thread.append([*said("go", f"KEY {SECRET}", "more"), {"role": "assistant", "content": reply}]))
        rethread.wait(thread.compact("reset"))
        rethread.wait(thread.append([*said("read"), *claude_step()]))
    with BlockingRethread() as rethread:
        conversation = Conversation("t", 8000, {"rethread": rethread})
        conversation.wait(conversation.load())
        assert conversation.wait(conversation.new_in(said(*history))) == said(*new)


def test_after_a_compaction_a_history_may_go_on_from_the_window_or_from_itself():
    with BlockingRethread() as rethread:
        conversation = Conversation("t", 8000, {"rethread": rethread})
        conversation.wait(conversation.add(history := said("go", "OK")))
        window = conversation.wait(conversation.compact())
        assert conversation.unstored(window + said("go")) == conversation.unstored(history + said("go")) == said("go")


@pytest.mark.parametrize("name", DRIVERS)
@pytest.mark.parametrize("installed", [None, "0.0.1", "99.0"])
def test_a_missing_or_unsupported_framework_is_refused_with_the_install_command(name, installed, monkeypatch):
    monkeypatch.setattr(extras, "version", lambda _: installed or metadata.version("no such package"))
    monkeypatch.delitem(sys.modules, f"rethread.adapters.{name}")
    with pytest.raises(ImportError, match=rf'{installed or "none"} is.*pip install "\.\[{name.replace("_", "-")}\]"'):
        import_module(f"rethread.adapters.{name}")
