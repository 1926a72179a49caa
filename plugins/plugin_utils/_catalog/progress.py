"""A line now and then about the controller's downloads. Those that end soon get none."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

SECONDS_BETWEEN_LINES = 15.0


def in_mib(size: int) -> str:
    if size < 100 << 10:  # or it would read as nothing
        return f"{math.ceil(size / 1024)} KiB"
    return f"{size / (1 << 20):.{0 if size >= 10 << 20 else 1}f} MiB"


class Progress:
    """One for all the files that a task fetches, in however many threads."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say, self._lock = say, threading.Lock()
        self._running: dict[Path, tuple[str, int | None]] = {}  # the name and the size, by the folder that it fills
        self._files = self._bytes = 0  # of those that are done
        self._last_line = time.monotonic()

    @contextlib.contextmanager
    def watching(self, name: str, folder: Path, size: int | None) -> Iterator[None]:
        """It watches the folder grow, which serves for pip's downloads too."""

        def watch() -> None:
            while not done.wait(SECONDS_BETWEEN_LINES / 10):
                self._say_if_due()

        done, watcher = threading.Event(), threading.Thread(target=watch)
        with self._lock:
            self._running[folder] = name, size
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
            with self._lock:
                del self._running[folder]
                self._files, self._bytes = self._files + 1, self._bytes + _largest(folder)

    def _say_if_due(self) -> None:
        with self._lock:
            if time.monotonic() - self._last_line >= SECONDS_BETWEEN_LINES:
                self._last_line = time.monotonic()
                running = ", ".join(_so_far(name, _largest(it), size) for it, (name, size) in self._running.items())
                done = f"; {self._files} done, with {in_mib(self._bytes)}" if self._files else ""
                self._say(f"fetching {running}{done}")


def _so_far(name: str, fetched: int, size: int | None) -> str:
    if not fetched:
        return f"{name} (waiting for the server)"
    return f"{name} ({in_mib(fetched)}{f' of {in_mib(size)}' if size else ''})"


def _largest(folder: Path) -> int:
    sizes = [0]
    with contextlib.suppress(OSError):  # pip moves its files about
        sizes.extend(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    return max(sizes)
