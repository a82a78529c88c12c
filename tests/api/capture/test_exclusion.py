import hashlib
import json
import re
import shutil
import subprocess

import pytest

from rethread.api.projects.folders import is_excluded, is_transcript_excluded
from rethread.clients import client_named
from rethread.clients.base import Conversation
from tests.agents import rethread
from tests.clients.imported import imported
from tests.clients.samples import CursorTranscript, GeminiLog
from tests.transcripts import ClaudeSession, CodexRollout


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
    assert is_transcript_excluded(client_named("gemini-cli").reader, session, Conversation(), ["~/work"]) == is_inside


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


@pytest.mark.parametrize("sign", ["listed by git", "named by Claude Code", "remote named by Codex"])
async def test_a_removed_worktree_is_excluded_with_its_repository(home, monkeypatch, sign):
    repository, worktree = home.resolve() / "work" / "acme", home.resolve() / "trees" / "labels"
    repository.mkdir(parents=True)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (
        ["init"],
        ["remote", "add", "origin", "https://me:token@example.org/acme.git"],
        ["commit", "--allow-empty", "-m", "Start"],
        ["worktree", "add", worktree],
    ):
        subprocess.run([*git, *command], check=True, capture_output=True)
    shutil.rmtree(worktree)
    if sign != "listed by git":
        subprocess.run([*git, "worktree", "prune"], check=True)
    if sign == "remote named by Codex":
        CodexRollout(home, cwd=str(worktree), git={"repository_url": "https://example.org/acme.git"}).user("Merger.")
    else:
        session = ClaudeSession(home, cwd=str(worktree / "src"))
        session.user("Merger.")
        ClaudeSession(home, session.session_id, "helper", cwd=str(worktree)).assistant("Merger.")
        if sign == "named by Claude Code":
            for state in ({"originalCwd": str(repository), "worktreePath": str(worktree)}, None):
                session.write({"type": "worktree-state", "worktreeSession": state})
    elsewhere = {"cwd": f"{worktree}-too", "git": {"repository_url": "https://example.org/open.git"}}
    CodexRollout(home, **elsewhere).user("Open source.")
    monkeypatch.setenv("RETHREAD_PRIVACY_EXCLUDE", str(repository.parent))
    assert (await imported()).texts() == ["Open source."]
