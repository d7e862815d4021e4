"""What falsify found, as people read it."""

from terret.cli.output import one_line, say
from terret.reviews.falsify.report import JudgedTest, Report

_HEADINGS = {
    "proven": "Red on the base, green now",
    "load-error": "Red on the base only by an import or build error",
    "vacuous": "Green on both sides",
    "failing": "Red on the new source",
    "not-run-on-base": "Green now, with no result on the base",
    "skipped": "Skipped",
    "not-run": "Never run by the command",
}
_MAX_INDIRECT = 10


def print_report(report: Report) -> None:
    for verdict, heading in _HEADINGS.items():
        tests = [test for test in report.tests if test.verdict == verdict]
        indirect = [test for test in tests if test.change == "indirect"]
        if tests:
            say(f"{heading}:")
            for test in [*(test for test in tests if test.change != "indirect"), *indirect[:_MAX_INDIRECT]]:
                _print_test(test)
            if indirect[_MAX_INDIRECT:]:
                say(f"  and {len(indirect) - _MAX_INDIRECT:,} more that use a changed helper")
            say()
    if report.deleted:
        say("Deleted, and in need of a guard that fails if what they checked comes back:")
        for deleted in report.deleted:
            say(one_line(f"  {deleted.file}:{deleted.line} {deleted.name}"))
        say()
    if report.new and report.new.tail and report.verdict == "failing" and not report.tests:
        say(f"The output on the new source ends:\n{report.new.tail}\n")
    for text in report.notes:
        say(one_line(f"Note: {text}"))
    say(one_line(f"{report.verdict.replace('-', ' ').capitalize()}: {report.reason}"))


def _print_test(test: JudgedTest) -> None:
    place = f"{test.file}:{test.line}" if test.line else test.file
    remarks: list[str] = ["through a helper or data" if test.change == "indirect" else test.change]
    if test.verdict == "proven" and len(test.cases) > 1:
        remarks.append(f"{sum(case.base == 'failed' for case in test.cases):,} of {len(test.cases):,} cases red")
    say(one_line(f"  {place} {test.name} ({', '.join(remarks)})"))
    telling = sorted(test.cases, key=lambda case: (case.new not in ("failed", "error"), case.base != "failed"))
    if message := next((case.message for case in telling if case.message), None):
        say(one_line(f"      {message}"))
