"""Has Python write its stack just before the check's time is up."""

import faulthandler
import os
import time

from . import settings
from .journal import journal


class Alarm:
    def __init__(self) -> None:
        self.clock = time.monotonic
        self.due = self.clock() + settings.DEADLINE - time.time()
        self.file = os.open(journal.stem + ".stack", os.O_WRONLY | os.O_CREAT)
        self.is_set = False
        if hasattr(os, "register_at_fork"):
            # At its exit, a fork would wait for the alarm's thread, which it does not have.
            os.register_at_fork(before=self.cancel)

    def set(self) -> None:
        seconds = self.due - self.clock()
        if self.is_set or seconds <= 0 or journal.is_in_fork():
            return
        self.is_set = True
        try:
            faulthandler.dump_traceback_later(seconds, file=self.file)
        except (RuntimeError, OverflowError, OSError):
            pass  # There is no thread to be had, and the check can do without a stack.

    def cancel(self) -> None:
        if self.is_set:
            self.is_set = False
            faulthandler.cancel_dump_traceback_later()


alarm = Alarm()
