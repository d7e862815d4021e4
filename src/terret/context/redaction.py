"""Blanking what looks like a secret in text that goes into a bundle. Lines keep their numbers."""

import re

_MARK = "[redacted]"
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?:[^-]{0,10000}-----END [A-Z ]{0,50}-----|(?:\n.?[ \t]*[A-Za-z0-9+/=]{16,})*)"
)
_TOKEN = re.compile(
    r"\b(?:(?:AKIA|ASIA)[A-Z0-9]{16}|gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}|xox[a-z]-[\w-]{10,}"
    r"|sk-(?=[\w-]{0,60}[A-Z0-9])[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|AIza[\w-]{30,}|(?:npm|hf)_[A-Za-z0-9]{30,}"
    r"|pypi-[\w-]{50,}|eyJ[\w-]{10,2000}\.eyJ[\w-]{10,}\.[\w-]{10,})"
    r"|(?<=hooks\.slack\.com/services/)[\w/]{20,}"
)
# The middle of a key, as a diff shows it.
_BASE64_LINE = re.compile(r"^([-+ ]?[ \t]*)(?=.{0,64}[a-z])(?=.{0,64}[A-Z])[A-Za-z0-9+/]{64,76}={0,2}$", re.MULTILINE)
_IN_URL = re.compile(r"(://[^\s/:@]{0,100}:)[^\s/@${<]{3,200}(?=@)")
_NAME = (
    r"(?:passw(?:or)?d|passphrase|(?-i:_PASS)|secret|token"
    r"|(?:api|access|private|secret|signing|encryption)[_-]?key(?:_base)?)"
)
_QUOTED = re.compile(
    rf"""({_NAME}(?:["']\]?)?(?:: ?\w{{1,10}})?[ \t]{{0,20}}(?:=>?|:=?)[ \t]{{0,20}}["'`])"""
    r"""(?![$<{%])[^\s"']{8,}(?=["'`])""",
    re.IGNORECASE,
)
# Without quotes, only a value with a digit in it is unlikely to be a variable.
_BARE = re.compile(
    rf"({_NAME}[ \t]{{0,20}}[=:][ \t]{{0,20}}|\b(?:Bearer|Basic) )"
    r"(?=[\w+/!@#-]{0,60}\d)[\w+/!@#-][\w+/!@#&$%^*~-]{7,}=*(?=[\s\"']|$)",
    re.IGNORECASE,
)
# One field of a connection string or of a URL's query.
_FIELD = re.compile(rf"({_NAME}=)(?=[\w+/!@#%-]{{0,60}}\d)[\w+/!@#%-]{{8,}}=*(?=[;&])", re.IGNORECASE)
_ELEMENT = re.compile(rf"({_NAME}>)(?![${{%])[^\s<>]{{8,}}(?=</)", re.IGNORECASE)


def redact(text: str) -> str:
    text = _PRIVATE_KEY.sub(lambda match: _MARK + "\n" * match[0].count("\n"), text)
    text = _TOKEN.sub(_MARK, text)
    for pattern in (_BASE64_LINE, _IN_URL, _QUOTED, _BARE, _FIELD, _ELEMENT):
        text = pattern.sub(rf"\1{_MARK}", text)
    return text
