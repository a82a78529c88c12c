import json
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rethread.clients.config.files import Default, Entry, ListEntry, OwnFile, SharedFile
from rethread.clients.config.jsonc import JsonText
from rethread.storage.errors import RethreadError

SERVER = {"command": "/opt/bin/rethread", "args": ["serve"], "env": {"RETHREAD_HOME": "C:\\Users\\Zoë"}}
HOOK = {"command": "/opt/bin/rethread hook some-client"}
SETTINGS = [Entry(("servers", "rethread"), SERVER), ListEntry(("hooks", "stop"), HOOK)]
JSON, TOML = SharedFile(Path("a.json"), SETTINGS), SharedFile(Path("a.toml"), SETTINGS[:1])

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text('"\\/*,]}é a', max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('"/,é', max_size=3), inner, max_size=3),
    max_leaves=8,
)


@pytest.mark.parametrize(
    "text",
    [
        '{\n  // mine\n  "theme": "dark" // or light\n}\n',
        '\ufeff{\r\n\t"servers": {\r\n\t\t"other": {"url": "http://x//y"}, /* keep */\r\n\t},\r\n}',
        '{"servers": {"other": 1}, "hooks": {"stop": [{"command": "cd ~/code/rethread && make"}]}}',
        '{\n    "servers": {\n        // none yet\n    }\n}\n',
    ],
)
def test_json_gets_our_settings_once_and_is_restored_to_the_byte(text):
    installed = JSON.edited(text)
    data = JsonText(installed.removeprefix("\ufeff")).data()
    assert data["servers"]["rethread"] == SERVER
    assert data["hooks"]["stop"][-1] == HOOK
    assert installed.count("\n") == installed.count("\r\n") or "\r" not in text
    assert JSON.edited(installed) == installed
    assert JSON.edited(installed, remove=True) == text


@given(st.dictionaries(st.text("abc", min_size=1), values, min_size=1), st.sampled_from([None, 0, 2, "\t"]))
def test_any_json_of_the_users_survives_a_round_trip(data, indent):
    text = json.dumps(data, indent=indent)
    installed = JSON.edited(text)
    assert json.loads(installed) == {**data, "servers": {"rethread": SERVER}, "hooks": {"stop": [HOOK]}}
    assert JSON.edited(installed, remove=True) == text


@pytest.mark.parametrize(
    "text",
    [
        '# mine\nmodel = "x"  # really\n',
        '\ufeffmodel = "x"\r\n\r\n[servers.other]\r\ncommand = "y"\r\n\r\n# last\r\n[tui]\r\na = 1\r\n',
        "[servers.a]\nx = 1\n\n[tui]\ny = 2\n\n[servers.b]\nx = 3\n",
        'servers = { other = { command = "y" } }\n',
        'servers.other.command = "y"\nmodel = "x"\n',
        "[servers] # none yet\n",
    ],
)
def test_toml_gets_our_settings_once_and_keeps_the_users_settings_and_comments(text):
    def parsed(text):
        return tomllib.loads(text.removeprefix("\ufeff"))

    installed = TOML.edited(text)
    before = parsed(text)
    servers = before.get("servers", {}) | {"rethread": SERVER}
    assert parsed(installed) == before | {"servers": servers}
    assert TOML.edited(installed) == installed
    assert "".join(TOML.edited(installed, remove=True).split()) == "".join(text.split())


toml_tables = st.lists(
    st.sampled_from(
        [
            "# about a\n[servers.a]\nx = 1 # one\n# y = 2\n",
            "[servers]\n",
            '# about b\n[servers."b]#"]\nlist = [\n  [1], # first\n]\n',
            "# about tui\n[tui]\ntext = '''\n[servers.rethread]\n# no comment\n'''\n'a=b'.c = \"\\\"[\"\n",
            '# a list\n[[rules]]\nname = """a""""\n',
            "# more of it\n[[rules]]\nname = '''\n# b'''\n",
            "# the end\n",
        ]
    ),
    unique=True,
    min_size=1,
)


@given(toml_tables, st.integers(1, 6))
def test_toml_comments_stay_with_their_tables_wherever_ours_stand(tables, place):
    text = "\n".join(tables)
    installed = TOML.edited(text)
    assert installed.startswith(text)
    assert TOML.edited(installed, remove=True) == text
    moved = "\n".join([*tables[:place], TOML.edited(None), *tables[place:]])
    assert TOML.edited(moved, remove=True) == text


def test_lists_of_tables_that_alternate_keep_their_order():
    text = "[[hooks.a]]\nx = 1\n\n# b\n[[hooks.b]]\nx = 2\n\n# a again\n[[hooks.a]]\nx = 3\n"
    assert TOML.edited(TOML.edited(text), remove=True) == text


def test_a_key_that_our_table_lacks_is_not_put_below_the_next_tables_comment():
    text = '[servers.rethread]\ncommand = "rethread serve"\n\n# colours\n[tui]\na = 1\n'
    assert 'args = ["serve"]\n\n# colours\n[tui]\n' in TOML.edited(text)


@pytest.mark.parametrize(("file", "left"), [(JSON, '{\n  "servers": {}\n}'), (TOML, "")])
@pytest.mark.parametrize("nothing", [None, "", "\n"])
def test_a_file_that_held_only_our_settings_stays(file, left, nothing):
    assert file.edited(file.edited(nothing), remove=True).strip() == left
    assert file.edited(nothing, remove=True) == nothing


def test_a_moved_installation_is_updated_in_place_and_keeps_what_the_user_added():
    old = {"args": ["serve"], "command": "/old/rethread", "env": {"MINE": "1"}, "timeout": 5}
    hooks = [{"command": "/old/rethread hook some-client"}, {"command": "beep"}]
    data = json.loads(JSON.edited(json.dumps({"servers": {"rethread": old}, "hooks": {"stop": hooks}})))
    assert data["servers"]["rethread"] == SERVER | {"env": {"MINE": "1", **SERVER["env"]}, "timeout": 5}
    assert data["hooks"]["stop"] == [HOOK, {"command": "beep"}]


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        (JSON, '{\n/* a\nb */ "a": }', "line 3"),
        (JSON, '{"a": 1} /* never closed', "line 1"),
        (JSON, '{"a": 1, "a": 2}', "given twice"),
        (JSON, "[]", "top level"),
        (JSON, '{"servers": []}', "`servers`"),
        (JSON, '{"hooks": {"stop": {}}}', "not a list"),
        (JSON, '{"servers": {"rethread": {"command": "/home/me/rethread/other"}}}', "taken by"),
        (JSON, "[" * 100_000, "recursion"),
        (TOML, "a = \n", "line 1"),
        (TOML, "[a]\nb = 1\nb = 2\n", "line 3"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_edited_safely_is_refused_with_the_cause(file, text, cause):
    with pytest.raises(RethreadError, match=f"was left alone.*{cause}"):
        file.edited(text)


def test_removal_spares_another_server_under_our_name_a_default_and_a_strangers_file():
    text = '{"version": 1, "servers": {"rethread": {"command": "other"}}}'
    assert SharedFile(JSON.path, [*SETTINGS, Default(("version",), 2)]).edited(text, remove=True) == text
    script = OwnFile(Path("a.js"), "// Rethread")
    assert script.edited("// mine", remove=True) == "// mine"
    with pytest.raises(RethreadError, match="not Rethread's"):
        script.edited("// mine")
