import pytest

from rethread.api.admin.downloads import fetch_vocabulary
from rethread.compaction.tokens import (
    VOCABULARY_FILE,
    TokenCounter,
    has_vocabulary,
)
from rethread.storage.errors import RethreadError
from tests.fake_endpoints import Fault, local_server, send
from tests.vocabulary import vocabulary


def serving(response):
    return local_server(lambda handler, _: send(handler, response))


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: b"J" + data[1:]])
def test_a_damaged_vocabulary_is_ignored_and_then_replaced(tmp_path, damage):
    (tmp_path / VOCABULARY_FILE).write_bytes(damage(vocabulary()))
    assert TokenCounter(tmp_path).count(" international") == 4
    with serving(Fault(200, vocabulary())) as url:
        fetch_vocabulary(tmp_path, url=url)
    assert has_vocabulary(tmp_path)


def test_a_vocabulary_is_fetched_once(tmp_path):
    folder = tmp_path / "new" / "store"
    with serving(Fault(200, vocabulary())) as url:
        fetch_vocabulary(folder, url=url)
    with serving(Fault(500)) as url:
        fetch_vocabulary(folder, url=url)
    assert has_vocabulary(folder) and not any(folder.rglob("*.part"))


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (Fault(404), "answered 404"),
        (Fault(200, "<p>Sign in to this network</p>"), "not the vocabulary"),
        (Fault(200, b"x" * 9_000_000), "not the vocabulary"),
        (Fault(200, "IQ== 0", {"Content-Length": 99}), "closed"),
    ],
)
def test_a_failed_fetch_says_why_and_leaves_nothing(tmp_path, response, reason):
    with serving(response) as url, pytest.raises(RethreadError, match=reason):
        fetch_vocabulary(tmp_path / "store", url=url)
    assert not (tmp_path / "store").exists()


def test_a_download_that_trickles_meets_the_time_limit(tmp_path):
    def trickle(handler, closing):
        send(handler, Fault(200, headers={"Content-Length": 10**6}))
        while not closing.wait(0.01):
            handler.wfile.write(b"x")

    with local_server(trickle) as url, pytest.raises(RethreadError, match=r"more than 0\.2 s"):
        fetch_vocabulary(tmp_path, seconds=0.2, url=url)
