"""Adding, changing and removing an entry in files that people have laid out in their own ways."""

import tomllib

import pytest

from terret.base.errors import TerretError
from terret.hub.bridges import bridge_kind
from terret.hub.sync.json_text import JsonText
from terret.hub.sync.shared_file import SharedFile
from terret.hub.sync.wanted import entry_item, member_item

JSON = [
    "{}",
    '{"a": 1}',
    '{ "servers": { "x": 1 } }\n',
    '{\n  "url": "http://x/*y*/,}", // note\n}\n',
    '// top\n{\n  "servers": {\n    // none yet\n  },\n  "hooks": {"Stop": []}\n}\n',
    '{\n\t"servers": {\n\t\t"x": [1, {"y": 2},] // last, "x"\n\t}\n}',
    '{"servers": {"x": 1 // note\n}}',
    '{\n  "servers": {"old": 1},\n  "servers": {"x": "é\\"\\\\"}\n}\n',
    '{\n  "hooks": {\n    "Stop": [\n      {"run": "mine"} /* , */\n    ]\n  }\n}\n',
]
TOML = [
    'model = "m"\n',
    "# only a comment\n",
    '[servers.x]\ncommand = "a#b" # note\n\n# about y\n[y]\nz = 1\n',
    "[servers.x]\na = 1\n\n[y]\nz = 1\n\n[servers.w]\na = 2\n",
    "[servers]\nx = {a = 1}\n",
    "servers.x.a = 1\nwhen = 2020-01-01\n",
    "servers = {x = {a = 1}}\n",
    "a = 1\r\n[b]\r\nc = 2\r\n",
]


def edit(folder, name, created, action, *arguments):
    file = SharedFile(folder, name, created)
    getattr(file, action)(*arguments)
    file.save()
    return (folder / name).read_bytes().decode()


@pytest.mark.parametrize(("name", "text"), [*(("s.json", t) for t in JSON), *(("s.toml", t) for t in TOML)])
def test_an_entry_comes_and_goes_and_the_rest_stays(tmp_path, name, text):
    parse = tomllib.loads if name.endswith("toml") else lambda text: JsonText(text).data
    (tmp_path / name).write_bytes(text.encode())
    created, data = set(), parse(text)
    for value in ({"args": ["#", "é"], "env": {"A": "b"}}, {"command": "new"}):
        item = entry_item(name, ("servers", "my.own"), value, "")
        now = edit(tmp_path, name, created, "put", item.owned, value)
        assert parse(now) == data | {"servers": data.get("servers", {}) | {"my.own": value}}
        assert not SharedFile(tmp_path, name, created).has_comment(item.owned)
    assert edit(tmp_path, name, created, "delete", item.owned) == text


@pytest.mark.parametrize("text", JSON)
def test_an_item_of_a_list_comes_and_goes(tmp_path, text):
    (tmp_path / "s.json").write_text(text)
    created, item = set(), member_item("s.json", ("hooks", "Stop"), {"run": "ours"}, "")
    theirs = JsonText(text).data.get("hooks", {}).get("Stop", [])
    now = edit(tmp_path, "s.json", created, "put", item.owned, item.content)
    assert JsonText(now).data["hooks"]["Stop"] == [*theirs, item.content]
    assert edit(tmp_path, "s.json", created, "delete", item.owned) == text


@pytest.mark.parametrize("text", ['{"a": 1, "b": 2, "c": 3}', '{ // one\n"a": 1 // two\n, "b": 2, // three\n"c": 3}'])
@pytest.mark.parametrize("key", "abc")
def test_removal_from_any_position_keeps_the_others_and_the_comments(text, key):
    document = JsonText(text)
    document.delete((key,))
    assert document.data == {name: value for name, value in {"a": 1, "b": 2, "c": 3}.items() if name != key}
    assert document.text.count("//") == text.count("//")


@pytest.mark.parametrize("text", ["[]", "{} /* open", "{,}", '{"a": [,]}', "{'a': 1}", "[" * 100_000, "// only\n"])
def test_what_is_not_a_json_object_is_refused(tmp_path, text):
    (tmp_path / "s.json").write_text(text)
    with pytest.raises(TerretError, match="cannot be edited"):
        SharedFile(tmp_path, "s.json", set())


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("AGENTS.md", "text-link"),
        ("# Notes\n\nSee @AGENTS.md\n", "import"),
        ("<!-- @AGENTS.md -->\n", "separate"),
        ("~~~\n@AGENTS.md\n~~~\n", "separate"),
        ("@docs/AGENTS.md, or mail me@AGENTS.md\n", "separate"),
    ],
)
def test_only_an_import_that_a_vendor_follows_counts(tmp_path, text, kind):
    (tmp_path / "CLAUDE.md").write_text(text)
    assert bridge_kind(tmp_path / "CLAUDE.md") == kind
