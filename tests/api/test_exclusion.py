import hashlib
import json
import re

import pytest

from rethread.api.projects import is_excluded, is_transcript_excluded
from rethread.clients import client_named
from tests.agents import rethread
from tests.clients.samples import CursorTranscript, GeminiLog


def test_a_folder_whose_name_looks_like_a_pattern_can_be_excluded(home):
    (home / "[acme] $ite").mkdir()
    assert is_excluded(str(home / "[acme] $ite" / "src"), ["~/[acme] $ite"])


def test_a_folder_of_another_system_is_not_looked_for_in_the_current_one(home, monkeypatch):
    monkeypatch.chdir(home)
    assert not is_excluded("srv/shop", ["~"])


@pytest.mark.parametrize(("folder", "is_inside"), [("work", True), ("work/acme/src", True), ("work-site", False)])
def test_an_older_gemini_session_is_known_by_the_hash_of_its_folder(home, folder, is_inside):
    (project := home.resolve() / folder).mkdir(parents=True)
    digest = hashlib.sha256(str(project).encode()).hexdigest()
    messages = [{"id": "1", "type": "user", "content": "The merger. " * 50_000}]
    session = home / "session.json"
    session.write_text(json.dumps({"sessionId": "a", "projectHash": digest, "messages": messages}, indent=2), "utf-8")
    assert is_transcript_excluded(client_named("gemini-cli"), session, "", ["~/work"]) == is_inside


def test_import_leaves_out_transcripts_that_only_hint_at_an_excluded_folder(home, monkeypatch):
    (excluded := home.resolve() / "work" / "conf").mkdir(parents=True)
    monkeypatch.setenv("RETHREAD_PRIVACY_EXCLUDE", str(excluded))
    for deleted in ("conf/api", "confetti"):
        slug = re.sub(r"[\W_]+", "-", str(excluded.parent / deleted)).strip("-")
        CursorTranscript(home, slug).user(f"The merger, in {deleted}.")
    older = GeminiLog(home, cwd="")
    older.path.unlink()
    older.write({"sessionId": older.name, "projectHash": hashlib.sha256(bytes(excluded)).hexdigest()})
    older.user("The merger, in Gemini.")
    assert "1 new item" in rethread("import").stdout
    assert "confetti" in rethread("search", "--all", "merger").stdout
