"""Python's tracebacks, each at its deepest project frame."""

import re
from collections.abc import Sequence

from terret.jobs.scanning import FILE, BaseReader, Line, Rule
from terret.jobs.stacks import python_place


class TracebackReader(BaseReader):
    def rules(self) -> Sequence[Rule]:
        return [
            (r'(?:\| +)?File "[^"\n]+", line \d+(?:, in .*)?$', self._frame),
            (rf"{FILE}(?:::[^\n:]++)*+(?<=Fatal Python error): (.*)", self._fatal),
            (rf"{FILE}(?<=\.py):\d+: \w*Warning: ", self._warning),
        ]

    def _frame(self, line: Line) -> None:
        """Acts on the last frame of a traceback, which is the one that the exception follows."""
        margin = line.text.index('File "') - 2
        if margin < 0:
            return
        following = (text[margin:] for text in line.after(30))
        last = next((text for text in following if not text.startswith(("    ", "  ["))), "")
        if not (exception := re.match(r"([A-Za-z_][\w.<>]*)(?::|$)", last)):
            return
        frames = [line.text]
        for text in line.before(400):
            if not text[margin:].startswith("  "):
                break
            frames.append(text)
        self.results.error(*python_place(frames[::-1]), exception[1], last[exception.end() :] or last, weak=True)

    def _fatal(self, line: Line, start_of_line: str, message: str) -> None:
        lines = list(line.after(300))
        start = next((index for index, text in enumerate(lines) if text.startswith("Current thread")), 0)
        self.results.error(*python_place(lines[start:][::-1]), None, f"Fatal Python error: {message}")

    def _warning(self, line: Line, file: str) -> None:
        self.results.warnings += not line.indent  # pytest indents the ones that it counts itself.
