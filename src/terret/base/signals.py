"""The signals that ask a long command to stop."""

import signal


def stop_signals() -> list[signal.Signals]:
    """A hang-up is left out where it is ignored, as under nohup."""
    hang_up = [signal.SIGHUP] if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN else []
    return [signal.SIGINT, signal.SIGTERM, *hang_up]
