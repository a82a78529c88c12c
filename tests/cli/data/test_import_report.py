import json

from tests.agents import rethread
from tests.clients.samples import ChatGptZip, GeminiJson, OpenAiList
from tests.transcripts import CodexRollout


def written(writer):
    writer.user("Hello.")
    return writer.path


def test_side_files_take_one_line_unless_all_are_asked_for(home):
    written(OpenAiList(home))
    written(GeminiJson(home))
    for number in range(8):
        (home / "saved" / f"{number}.md").write_text(
            'Send this:\n\n{"role": "user", "content": "Hi."}\nand\nwait.\n', "utf-8"
        )
    done = rethread("import", home / "saved")
    assert done.stdout.startswith("Read 2 files")
    [line] = done.stderr.splitlines()
    assert line.startswith("Skipped 8 files (8 .md)")
    assert len(rethread("import", "--verbose", home / "saved").stderr.splitlines()) == 8


def test_each_kind_of_bad_file_gets_its_own_reason_and_the_good_one_is_read(home):
    messages = json.dumps([{"role": "user", "content": "Größe"}], ensure_ascii=False)
    files = {
        "it is empty": b"\n",
        "it is UTF-16": messages.encode("utf-16"),
        "is not UTF-8": messages.encode("cp1252"),
        "its JSON is broken": b'{"messages": oops}',
        "only partly downloaded": written(ChatGptZip(home)).read_bytes()[:-30],
        "no conversation in a known format": b'{"name": "shop"}',
    }
    paths = [home / f"file {number}" for number in range(len(files))]
    for path, data in zip(paths, files.values(), strict=True):
        path.write_bytes(data)
    done = rethread("import", *paths, written(OpenAiList(home)), check=False)
    for path, reason in zip(paths, files, strict=True):
        assert any(path.name in line and reason in line for line in done.stderr.splitlines()), done.stderr
    assert (done.returncode, done.stdout[:11]) == (1, "Read 1 file")


def test_importing_a_backup_says_how_to_restore_it(home):
    rethread("import", written(OpenAiList(home)))
    rethread("export", home / "backup.db")
    assert "in an empty data folder as rethread.db" in rethread("import", home / "backup.db", check=False).stderr


def test_a_file_that_gives_nothing_is_named_each_time_but_one_that_is_stored_already_is_not(home):
    empty, original = CodexRollout(home), CodexRollout(home)
    empty.record("novel_item", {"text": "Hello."})
    original.user("Hello.")
    for _ in range(2):
        [line] = rethread("import").stderr.splitlines()
        assert empty.path.name in line
        assert "no message was found" in line
    export = written(ChatGptZip(home))
    assert [rethread("import", export).stderr for _ in range(2)] == ["", ""]
