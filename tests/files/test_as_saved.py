"""Every kind of file gives one result however it was saved, or a message that names the cause."""

import codecs
import os

import pytest

from terret.base.errors import TerretError
from terret.base.text import MAX_DEPTH
from tests.files.formats import FORMATS, WORD
from tests.support.user import write_files

ODD_FOLDER = "-my [new] projet é 日本 'a' #1 %20 {x} $HOME *"


def powershell(text):
    return codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le")


SAME = {
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "PowerShell": powershell,
    "big-endian UTF-16": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n") + " \n",
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "trailing tabs": lambda text: text.replace("\n", "\t\n"),
    "no last line end": str.rstrip,
}
ANY = ("",)
JSON, YAML = (".json", ".jsonl"), (".yaml",)
ALIASES = "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 10}]\n" for n in range(1, 10))
REFUSED = [
    (ANY, lambda text: text.encode("cp1252"), r"not UTF-8 text \(line \d+\)"),
    (ANY, lambda text: text.encode("utf-16-le"), "UTF-16 with no byte order mark"),
    (ANY, lambda text: powershell(text)[:-1], "not UTF-16 text"),
    (ANY, lambda text: text.encode() + text.encode("utf-16-le"), "`>>` in PowerShell"),
    ((".json", *YAML), lambda text: f"<<<<<<< HEAD\n{text}=======\n{text}>>>>>>> side\n", "git conflict"),
    (JSON + YAML, lambda text: f"```\n{text}```\n", "code fence"),
    (JSON, lambda text: text.replace(": ", ":\xa0"), r"U\+00A0"),
    (YAML, lambda text: "a:\xa0b\n" + text, ":1 .* no-break space"),
    (JSON + YAML, lambda text: '{"a": ' * (MAX_DEPTH + 1) + "1" + "}" * (MAX_DEPTH + 1), "100 levels"),
    (JSON + YAML, lambda text: '{"a": ' * 100_000, "100 levels"),
    (JSON + YAML, lambda text: f'{{"a": {"9" * 5000}}}', "digits"),
    (JSON, lambda text: text.replace(WORD, "C:\\Users"), "backslash"),
    (JSON, lambda text: text.replace('": "', '": \u201c'), "straight double quotes"),
    (JSON, lambda text: text.rstrip()[:-1], "ends too early"),
    (YAML, lambda text: text.replace("\n  ", "\n\t"), "indented with a tab"),
    (YAML, lambda text: text + "# \x1b[0m", r":\d+ .* U\+001B"),
    (YAML, lambda text: "a0: &a0 x\n" + ALIASES, "expands"),
]


@pytest.fixture
def root(user, monkeypatch):
    root = user.repo({}, name=ODD_FOLDER, commit=False)
    monkeypatch.setenv("TERRET_HOME", str(root / ".home"))
    return root


@pytest.mark.parametrize("name", FORMATS)
def test_the_result_is_the_same_or_the_cause_is_named(root, name):
    form = FORMATS[name]
    expected = form.result(root, form.text)
    assert WORD in repr(expected)
    for way, save in SAME.items():
        assert form.result(root, save(form.text)) == expected, way
    for endings, save, cause in REFUSED:
        if form.lenient:
            form.result(root, save(form.text))
        elif form.path.endswith(endings) and not (name == "findings" and endings != ANY):  # which may be any text
            with pytest.raises(TerretError, match=cause):
                form.result(root, save(form.text))


@pytest.mark.parametrize("name", [name for name, form in FORMATS.items() if not form.lenient])
def test_a_pipe_or_a_huge_file_is_refused_unread(root, name):
    form = FORMATS[name]
    write_files(root, form.beside | {form.path: ""})
    os.truncate(file := root / form.path, 2**40)
    with pytest.raises(TerretError, match=r"larger than|too large"):
        form.read(root, file)
    file.unlink()
    os.mkfifo(file)
    with pytest.raises(TerretError, match=r"[Nn]ot a regular file"):
        form.read(root, file)


def test_editors_settings_may_hold_comments_and_joined_files_their_marks(root):
    for name in ("mcp-servers", "gemini-settings"):
        form = FORMATS[name]
        assert WORD in repr(form.result(root, "// a\n" + form.text.replace("]", ', /* "b" */ ]')))
    for name, seam in (("beads", "\n{"), ("eval-cases", "\n{"), ("resources", "\napiVersion")):
        form = FORMATS[name]
        assert form.result(root, form.text.replace(seam, f"\n\ufeff{seam[1:]}")) == form.result(root, form.text)


def test_what_variants_of_the_samples_showed(root):
    plan, manifest, beads = (FORMATS[name] for name in ("plan", "hub-manifest", "beads"))
    assert plan.result(root, plan.text.replace("### ", "###\xa0")) == plan.result(root, plan.text)
    for form, text, cause in [
        (manifest, manifest.text.replace("é", "e\u0301"), "accents"),
        (manifest, manifest.text.replace("]", ",]"), ":6: .* a comma follows the last item"),
        (manifest, "// Ours\n" + manifest.text, "comments are not allowed"),
        (beads, '[\n  {"id": "a", "title": "A"}\n]', "one JSON list"),
    ]:
        with pytest.raises(TerretError, match=cause):
            form.result(root, text)


@pytest.mark.slow
def test_a_repository_saved_by_powershell_works_in_an_odd_folder(user):
    names = ("harness", "rules", "spoke", "tasks", "beads", "resources", "context", "log", "mcp-servers")
    files = {FORMATS[name].path: FORMATS[name].text for name in names}
    files[".agents/skills/notes/SKILL.md"] = FORMATS["skill"].text
    files["model.yaml"] = f"rules:\n  - when: {{contains: Tidy the {WORD}}}\n    say: Tidied.\n  - say: Unseen.\n"
    files["prompt.txt"] = f"Open the {WORD}.\n"
    root = user.repo({path: powershell(text) for path, text in files.items()}, name=ODD_FOLDER)

    def terret(*words, piped="/dev/null", code=0):
        user.launcher = ["sh", "-c", f'exec "$0" "$@" <{piped}', user.launcher[-1]]
        return user.json(*words, cwd=root, code=code)

    assert terret("compile", "team.harness")["ok"]
    assert not [finding for finding in terret("check")["findings"] if finding["severity"] == "error"]
    assert terret("task", "import", "-", piped="issues.jsonl")["added"] == 2
    assert [task["title"] for task in terret("task", "ready")] == [WORD, WORD]
    assert (
        terret("job", "summarize", "-", "--exit-code", "1", piped="check.log")["affectedFiles"][0] == f"src/{WORD}.py"
    )
    assert terret("context", "menu")["version"] == 2
    assert len(terret("resource", "apply", "-f", "-", piped="agents.yaml")["resources"]) == 2
    model = ("--model", "script:model.yaml")
    assert terret("run", "-", "--harness", "team.harness", *model, piped="prompt.txt")["result"] == "Tidied."
    for command in (("run", "-", *model), ("resource", "apply", "-f", "-"), ("rules", "propose", "-")):
        assert terret(*command, piped="/dev/zero", code=2)["error"]["code"] == "file-too-large"
    assert "but a device" in terret("compile", "/dev/zero", code=2)["error"]["message"]
