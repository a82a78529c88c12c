import msgspec
import pytest

from rethread.compaction.summariser.settings import SummariserSettings


def test_only_a_url_turns_the_summariser_on():
    assert not SummariserSettings(api="anthropic", api_key="secret").configured
    assert SummariserSettings(url="http://localhost:8080").configured


@pytest.mark.parametrize(
    ("table", "named"),
    [
        ({"model": "m"}, "url"),
        ({"url": "localhost:11434"}, "url"),
        ({"url": "http://host:port"}, "url"),
        ({"url": "http://[secret"}, "url"),
        ({"api_key": "secret\nmore"}, "api_key"),
        ({"api_key": "secret…"}, "api_key"),
        ({"api": "gemini"}, "api"),
        ({"context_window": 8}, "context_window"),
        ({"timeout": 0}, "timeout"),
        ({"modle": "m"}, "modle"),
    ],
)
def test_a_bad_setting_is_refused_by_name(table, named):
    with pytest.raises(msgspec.ValidationError, match=named) as refusal:
        msgspec.convert(table, SummariserSettings)
    assert "secret" not in str(refusal.value)


def test_printed_settings_hide_the_key():
    assert "secret" not in repr(SummariserSettings(url="https://me:secret@host", api_key="secret"))
