"""One run at a time changes a store, from whichever host.

flock alone would not do: NFS mounted with nolock, Lustre and GPFS keep it to one host, and an NFS server does not see
its clients' locks. Making a symbolic link is atomic on all of them, so the lock is a link that names its holder.
flock only tells at once that a holder on this host has died. One on another host must be seen to fall silent.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import threading
import time

from .._errors import GpuFleetError
from .._files import link_target, read_text, remove_if_present
from .store import HOLDER_LINK, LOCK_FILE, Store

TIMEOUT = 1800
HEARTBEAT = 5.0
SILENCE = 180.0  # an NFS client may show a file's old times for a minute
_BOOT_ID = "/proc/sys/kernel/random/boot_id"


class Lock:
    def __init__(self, store: Store) -> None:
        self._store, self._link = store, store.path(HOLDER_LINK)
        self._boot = read_text(_BOOT_ID).strip() or os.uname().nodename
        self._name = f"{os.uname().nodename} {os.getpid()} {os.urandom(8).hex()} {self._boot}"
        self._descriptor = -1
        self._last_sign: tuple[object, float] = (None, 0.0)
        self._released = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> Lock:
        deadline = time.monotonic() + TIMEOUT
        while not self._try():
            if time.monotonic() > deadline:
                host = (link_target(self._link) or "this host").split(" ")[0]
                raise GpuFleetError(
                    f"A run on {host} has held {self._store.prefix} for {TIMEOUT} seconds. Try again when it ends."
                )
            time.sleep(0.2)
        self._heart.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()
        self._heart.join()
        try:
            if self.is_held():
                os.unlink(self._link)
        finally:
            os.close(self._descriptor)

    def is_held(self) -> bool:
        return link_target(self._link) == self._name

    def require_held(self) -> None:
        if not self.is_held():
            raise GpuFleetError(
                f"Another run took {self._store.prefix} over, since this one gave no sign of life for "
                f"{SILENCE:.0f} seconds. Look at this host's mount, and run again."
            )

    def _try(self) -> bool:
        is_held = False
        try:
            os.makedirs(self._store.prefix, exist_ok=True)
            self._descriptor = os.open(self._store.path(LOCK_FILE), os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
            try:
                is_alone_here = self._flock()
                # The run before us may have erased its store, lock and all.
                is_held = os.fstat(self._descriptor).st_nlink > 0 and self._claim(is_alone_here=is_alone_here)
            finally:
                if not is_held:
                    os.close(self._descriptor)
        except (BlockingIOError, FileNotFoundError, FileExistsError):  # the last two while its folder is removed
            return False
        return is_held

    def _flock(self) -> bool:
        """False on a file system that has none."""
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise
        except OSError:
            return False
        return True

    def _claim(self, *, is_alone_here: bool) -> bool:
        with contextlib.suppress(FileExistsError):
            os.symlink(self._name, self._link)
        holder = os.readlink(self._link)  # on NFS, a call that is sent twice may both succeed and fail
        if holder == self._name:
            return True
        has_died_here = is_alone_here and self._is_of_this_host(holder)
        if not (has_died_here or self._is_silent(holder)):
            return False
        remove_if_present(self._link)
        with contextlib.suppress(FileExistsError):
            os.symlink(self._name, self._link)
        if not has_died_here:  # other hosts may have come to the same verdict, and the last of them wins
            time.sleep(HEARTBEAT)
        return self.is_held()

    def _is_of_this_host(self, holder: str) -> bool:
        """On its own disk, also from before it was rebooted."""
        has_its_name = holder.startswith(f"{os.uname().nodename} ")
        return holder.endswith(f" {self._boot}") or (has_its_name and not self._store.is_on_the_network())

    def _is_silent(self, holder: str) -> bool:
        """By this host's own clock, since the holder's and the server's may be set otherwise."""
        sign = holder, os.lstat(self._link).st_mtime_ns
        if sign != self._last_sign[0]:
            self._last_sign = sign, time.monotonic()
        return time.monotonic() - self._last_sign[1] > SILENCE

    def _beat(self) -> None:
        while not self._released.wait(HEARTBEAT) and self.is_held():
            with contextlib.suppress(OSError):
                os.utime(self._link, follow_symlinks=False)
