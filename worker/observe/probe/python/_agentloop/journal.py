"""This process's file of events. The worker's journal.rs lists them."""

import io
import os

from . import settings


class Journal:
    """Holds what it needs from the start, because tests replace parts of `os` and `open`."""

    def __init__(self) -> None:
        self.current_process = os.getpid
        self.process = os.getpid()
        self.stem = os.path.join(settings.JOURNALS, f"{self.process}-{os.urandom(4).hex()}")
        self.file: "io.FileIO | None" = None

    def is_in_fork(self) -> bool:
        return self.current_process() != self.process

    def write(self, *fields: str) -> None:
        if self.is_in_fork():
            return
        line = "\t".join(field.replace("\t", " ").replace("\n", " ") for field in fields)
        try:
            self.file = self.file or io.FileIO(self.stem + ".journal", "a")
            self.file.write(line.encode("utf-8", "backslashreplace") + b"\n")
        except OSError:
            pass  # The check must go on. The worker sees that the journal has no end.

    def close(self) -> None:
        file, self.file = self.file, None
        try:
            if file:
                file.close()
        except OSError:
            pass  # The check has closed it already.


journal = Journal()
