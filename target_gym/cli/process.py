"""What the command sets up for its whole process, and a library must leave alone."""

import os
import signal
import socket
import threading
import time

from target_gym.files import discard_drafts

INTERRUPTED = 130

_STOPS = (signal.SIGINT, signal.SIGTERM)
_GRACE_SECONDS = 0.3  # for the main thread to stop itself, between two writes
_SHOW_CURSOR = b"\x1b[?25h"  # which a progress bar hides


def exit_promptly() -> None:
    """Ctrl-C and `kill` end the process at once, with no partial file. So does a closed pipe.

    Python handles a signal only when XLA returns, which may be a minute later, so a thread
    watches for it too.
    """
    for stop in _STOPS:
        signal.signal(stop, lambda *_: _end())
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    listener, bell = socket.socketpair()
    bell.setblocking(False)
    signal.set_wakeup_fd(bell.detach())

    def watch() -> None:
        while listener.recv(1)[0] not in _STOPS:
            pass
        time.sleep(_GRACE_SECONDS)
        _end()

    threading.Thread(target=watch, daemon=True).start()


def _end() -> None:
    discard_drafts()
    if os.isatty(2):
        os.write(2, _SHOW_CURSOR + b"\n")
    os._exit(INTERRUPTED)
