"""Measuring a sandbox's process tree against its limits. This works without control groups or any privilege."""

import psutil

from terret.backends.sandbox import Limits

_MIB = 1024 * 1024


def passed_limit(pid: int, limits: Limits) -> str | None:
    try:
        tree = psutil.Process(pid).children(recursive=True)
    except psutil.Error:
        return None
    if len(tree) > limits.processes:
        return f"{limits.processes} processes (the setting sandbox.processes)"
    allowed = limits.memory_mib * _MIB if limits.memory_mib else psutil.virtual_memory().total // 2
    # Resident sizes are cheap to read but count shared pages many times, so they only decide when to look closer.
    if all(sum(_memory(process, exact) for process in tree) > allowed for exact in (False, True)):
        return f"{allowed // _MIB} MiB of memory (the setting sandbox.memory)"
    return None


def _memory(process: psutil.Process, exact: bool) -> int:
    try:
        return process.memory_full_info().pss if exact else process.memory_info().rss
    except psutil.AccessDenied:
        return _memory(process, False) if exact else 0
    except psutil.Error:
        return 0
