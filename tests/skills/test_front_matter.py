import pytest

from terret.skills.front_matter import read_front_matter

TEXT = "---\nname: tidy\ndescription: Tidies up.\ntools: [a, b]\n---\nBody.\n\n---\nMore.\n"
FIELDS = {"name": "tidy", "description": "Tidies up.", "tools": ["a", "b"]}
BODY = "Body.\n\n---\nMore.\n"


def read(text):
    return read_front_matter(text if isinstance(text, bytes) else text.encode(), "SKILL.md")


def problems(document):
    return [(problem.code, problem.severity, problem.line) for problem in document.problems]


def test_a_plain_file():
    document = read(TEXT)
    assert (document.fields, document.body, document.problems) == (FIELDS, BODY, ())
    assert (document.field_lines["description"], document.body_line) == (3, 6)
    assert (document.text("name"), document.text("tools"), document.text("missing")) == ("tidy", "", "")


@pytest.mark.parametrize(
    ("text", "code", "line"),
    [
        ("\ufeff" + TEXT, "byte-order-mark", 1),
        (TEXT.encode("utf-16"), "byte-order-mark", 1),
        (TEXT.replace("\n", "\r\n"), "line-endings", 1),
        (TEXT.replace("---\nname", "--- \t\nname"), "trailing-space", 1),
        (TEXT.replace("---\nBody", "---  \nBody"), "trailing-space", 5),
        ("\n" + TEXT, "late-start", 1),
        (TEXT.replace("name: tidy", "name: old\nname: tidy"), "repeated-field", 3),
        (TEXT.replace("up.", "up. #1 choice"), "cut-by-comment", 3),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_quirk_loads_with_a_warning(text, code, line):
    document = read(text)
    assert (document.fields, document.body) == (FIELDS, BODY)
    assert problems(document) == [(code, "warning", line)]


@pytest.mark.parametrize(
    "value",
    [
        "Use when: it is messy",
        "Use when:\n  it is: messy",
        "\n  Use when: messy",
        "`x` it",
        '"A" or "B"',
        "!!bool x",
        '"\\U99999999"',
        pytest.param("0x" + "f" * 5000, id="huge"),
    ],
)
def test_an_unquoted_value_is_read_as_text_and_spares_the_others(value):
    document = read(TEXT.replace("Tidies up.", value))
    assert document.fields == FIELDS | {"description": " ".join(value.split())}
    assert problems(document) == [("unquoted-value", "warning", 3)]


def test_a_broken_structure_is_an_error_for_that_field_alone():
    document = read(TEXT.replace("tools:", "metadata:\n  a: [\ntools:"))
    assert (document.fields, problems(document)) == (FIELDS, [("bad-yaml", "error", 4)])


@pytest.mark.parametrize("text", ["# Title\n", "---\nJust prose.\n---\nMore.\n", "---\n# Title\n---\nMore.\n", ""])
def test_text_with_no_front_matter_is_all_body(text):
    document = read(text)
    assert (document.fields, document.body, document.problems) == ({}, text, ())


def test_unclosed_front_matter_is_an_error_and_loses_no_text():
    document = read("---\nname: tidy\nBody.\n")
    assert (document.body, problems(document)) == ("---\nname: tidy\nBody.\n", [("unclosed", "error", 1)])


def test_a_rule_in_the_body_is_not_taken_for_a_missing_end():
    text = "---\nname: tidy\n\n# Tidy\n\nFirst, do this.\n\n---\nMore.\n"
    assert (read(text).body, problems(read(text))) == (text, [("unclosed", "error", 1)])


def test_a_missing_space_after_the_colon_is_forgiven():
    document = read("---\nname:tidy\ndescription:Use when: messy\n---\n")
    assert document.fields == {"name": "tidy", "description": "Use when: messy"}
    assert problems(document) == [("unquoted-value", "warning", 2), ("unquoted-value", "warning", 3)]
