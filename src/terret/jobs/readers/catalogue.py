"""All the readers. Where the rules of two match one line, the earlier reader gets it."""

from terret.jobs.readers.cargo_test import CargoTestReader
from terret.jobs.readers.eslint import EslintReader
from terret.jobs.readers.gcc import GccReader
from terret.jobs.readers.go import GoReader
from terret.jobs.readers.java import JavaReader
from terret.jobs.readers.jest import JestReader
from terret.jobs.readers.linkers import LinkerReader
from terret.jobs.readers.mypy import MypyReader
from terret.jobs.readers.node import NodeReader
from terret.jobs.readers.playwright import PlaywrightReader
from terret.jobs.readers.pytest import PytestReader
from terret.jobs.readers.ruff import RuffReader
from terret.jobs.readers.rustc import RustcReader
from terret.jobs.readers.tap import TapReader
from terret.jobs.readers.tracebacks import TracebackReader
from terret.jobs.readers.tsc import TscReader
from terret.jobs.readers.unittest import UnittestReader
from terret.jobs.readers.vitest import VitestReader
from terret.jobs.readers.wrappers import WrapperReader
from terret.jobs.results import Results
from terret.jobs.scanning import Reader

_READERS = (
    WrapperReader,
    CargoTestReader,
    TapReader,
    PytestReader,
    UnittestReader,
    VitestReader,
    JestReader,
    PlaywrightReader,
    NodeReader,
    GoReader,
    RustcReader,
    TracebackReader,
    MypyReader,
    RuffReader,
    TscReader,
    EslintReader,
    JavaReader,
    LinkerReader,
    GccReader,
)


def all_readers(results: Results) -> list[Reader]:
    return [reader(results) for reader in _READERS]
