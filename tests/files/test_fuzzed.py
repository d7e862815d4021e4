"""What fuzzing found. A large input is sized so that quadratic work would outlast the limit on a test."""

import pytest

from terret.base.errors import TerretError
from terret.base.yaml_text import parse_yaml
from terret.control.manifests import read_manifests
from terret.hub.checks.run import check_repository
from terret.hub.sync.json_text import JsonText
from terret.language.compiler import compile_file
from terret.runs.cluster.returning import check_patch
from terret.skills.front_matter import read_front_matter


def test_half_an_emoji_in_a_version_can_be_printed():
    assert read_front_matter(b'---\nmetadata: {version: "1\\ud800"}\n---\n', "SKILL.md").version == "1?"


@pytest.mark.filterwarnings("ignore:invalid octal")
@pytest.mark.parametrize("names", [rb'"a/\303\251\n" NaN', rb'"a/\606" "b/\606"'])
def test_a_patch_with_a_name_that_git_would_not_write_is_refused(tmp_path, names):
    (tmp_path / "patch").write_bytes(b"diff --git " + names + b"\nnew file mode 100644\n")
    with pytest.raises(TerretError, match="not one that Terret writes"):
        check_patch(tmp_path / "patch")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"a: &a {'x' * 30_000}\nb: [{'*a, ' * 1000}]", "expands"),
        ("a0: &a0 x\n" + "".join(f"a{n}: &a{n} {'[' * 50}*a{n - 1}{']' * 50}\n" for n in range(1, 30)), "100 levels"),
        ("a: 1" + ":1" * 5000, "digits"),
        ("a: 0x" + "f" * 5000, "digits"),
    ],
    ids=["a long text repeated", "depth through aliases", "base 60", "base 16"],
)
def test_yaml_that_is_small_only_as_written_is_refused(text, cause):
    with pytest.raises(TerretError, match=cause):
        parse_yaml(text, "a.yaml")


def test_a_large_file_keeps_the_forms_that_only_libyaml_refuses():
    for form, value in [('"\\ud83d\\ude00"', "😀"), ("[b:]", [{"b": None}]), ("|\n  \tb", "\tb")]:
        assert parse_yaml(f"#{' ' * 70_000}\na: {form}", "a.yaml") == {"a": value}


@pytest.mark.slow
def test_long_repetitions_are_read_in_one_pass(user, tmp_path):
    def compiled(routes, harnesses):
        text = f"language 0.3 workflow w {{ state-machine entry a {routes} stop when a.o }} {harnesses}"
        (tmp_path / "a.harness").write_text(text)
        return compile_file(tmp_path / "a.harness")

    agents = "".join(f"agent agent{n} {{}} " for n in range(15_000))
    misspelt = "".join(f"on agemt{n}.o -> a " for n in range(15_000))
    assert len(compiled(misspelt, f"harness h {{ workflow w {agents} }}").diagnostics) == 100
    harnesses = "".join(f"harness h{n} {{workflow w agent a {{outcomes {{o}}}}}}" for n in range(10_000))
    assert len(compiled("on a.o -> a " * 40_000, harnesses).bundle.harnesses) == 10_000

    with pytest.raises(TerretError, match="given twice"):
        read_manifests("kind: Agent\n" * 40_000, "a.yaml", tmp_path)
    with pytest.raises(ValueError, match="not closed"):
        JsonText('"' + '\\"' * 1_000_000)
    root = user.repo({"AGENTS.md": f"[a]({'a/' * 200_000}b.md)\n"}, commit=False)
    assert "broken-link" in [finding.rule for finding in check_repository(root).findings]
