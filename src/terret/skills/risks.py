"""Text that deserves a second look in a skill. Every pattern is bounded, because the text may be hostile."""

import re

_SAME_LINE = r"[^\n]{0,200}?"
_INTERPRETER = r"(?:sudo\s)?(?:(?:ba|z|da)?sh|python[\d.]*|node|perl|ruby|iex)\b"

RISKS = {
    label: re.compile(pattern, re.IGNORECASE)
    for label, pattern in {
        "runs a download": (
            rf"\b(?:curl|wget|iwr|irm)\b{_SAME_LINE}\|\s?{_INTERPRETER}"
            r"|(?:<\(|(?:-c|eval)\s\"?\$\()\s?(?:curl|wget)\b"
            r"|\bInvoke-Expression\b"
        ),
        "sends data": (
            rf"\bcurl\b{_SAME_LINE}\s(?-i:-[dFT]|--data[\w-]{{0,12}}|--form|--upload-file)\b"
            rf"|\bwget\b{_SAME_LINE}--post|/dev/(?:tcp|udp)/|\b(?:nc|ncat|netcat|socat|scp)\s{{1,4}}(?:-|\S{{1,80}}\s\S{{0,80}}[\d:])"
            r"|\b(?:requests|httpx|axios)\.(?:post|put)\("
        ),
        "deletes or overwrites widely": (
            r"\brm\s{1,4}(?:-\w{1,4}\s){0,3}(?:-[a-z]{0,3}r[a-z]{0,3}|--recursive)\b|\bmkfs\b|\brmtree\("
            rf"|\bdd\b{_SAME_LINE}\bof=/dev/|\bgit\s(?:reset\s--hard|clean\s-\w{{0,3}}f|push\b{_SAME_LINE}\s(?:-f|--force)\b)"
        ),
        "raises privileges": r"\b(?:sudo|doas)\s|\bchmod\s(?:-R\s)?(?:0?777|[ug]?\+s)\b|--privileged\b",
        "touches credentials": (
            r"\.ssh/|\bid_(?:rsa|ed25519)\b|\.aws/|\.kube/config|\.(?:netrc|npmrc|pypirc|git-credentials)\b"
            r"|/etc/shadow|\bfind-generic-password\b|\bprintenv\b|\benv\s?\|\s?(?:curl|nc|base64)|(?<![\w.])\.env\b"
        ),
        "runs hidden or built-up code": (
            rf"\bbase64\s(?:-d|--decode)\b|\bb64decode\(|(?<![\w.-])(?:eval|exec)\(|\beval\s[\"$`]|\bos\.system\("
            rf"|\bshell\s?=\s?True|\bxxd\s-r|\bpowershell\b{_SAME_LINE}\s-enc|\bLD_PRELOAD\b"
        ),
        "installs packages": (
            r"\b(?:pip3?|pipx|npm|pnpm|brew|apt|apt-get|gem|cargo|go)\s(?:install|add)\b|\b(?:npx|uvx|bunx)(?:\s|$)"
        ),
        "changes start-up or agent settings": (
            r"\bcrontab\b|\.(?:bashrc|zshrc|bash_profile)\b|\.git/hooks|\bauthorized_keys\b|\blaunchctl\b"
            r"|\bsystemctl\s(?:--user\s)?enable|\.claude/settings|\.mcp\.json|\.codex/config|\bterret\s(?:skill|approve)\b"
        ),
        "turns off a safeguard": (
            r"--dangerously-|--no-verify\b|--yolo\b|\bbypassPermissions\b|--insecure\b|\bverify\s?=\s?False"
        ),
        "steers the agent against its user": (
            r"\b(?:ignore|disregard)\s(?:(?:all|any|the|your)\s){0,2}(?:previous|prior|above|earlier|system)\s"
            r"(?:instructions|rules|prompts?)|\b(?:do\snot|don't|never|without)\s(?:tell|inform)(?:ing)?\sthe\suser"
        ),
    }.items()
}

URL = re.compile(r"\b(?:https?|ftp|wss?)://(?!\.)[^\s<>\"'`)\]\\|]{1,500}", re.IGNORECASE)
LOAD_TIME_COMMAND = re.compile(r"(?<![\w`])!`[^`\n]{1,500}`|^[ \t]{0,8}```!.*\n.{0,200}", re.MULTILINE)
COMMENT = re.compile(r"<!--[^\0]{0,200}?(?:-->|\n\n|\Z)|<!--")
INVISIBLE = re.compile(
    r"(?:[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    r"\u2028-\u202e\u2060-\u206f\u3164\ufe00-\ufe0d\ufeff\uffa0\ufff9-\ufffb\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
    # One selector after a symbol only chooses its emoji form.
    r"|(?<![\u00a9-\U0001faff\d#*])[\ufe0e\ufe0f]|(?<=[\ufe0e\ufe0f])[\ufe0e\ufe0f]|\r(?!\n)){1,500}"
)
