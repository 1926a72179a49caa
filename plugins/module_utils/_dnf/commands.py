"""Running dnf: on the host's own state, or in a sandbox that leaves that state alone."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import tempfile
import time
from typing import Any, Callable, Iterator, Mapping, Sequence

from .._errors import GpuFleetError
from .._files import read_text
from .._model.driver import OfferedPackage
from .._packages.session import (
    DEFAULT_LOCK_TIMEOUT,
    LONGEST_RUN,
    ManagerSession,
    Move,
    Wanted,
    as_sentence,
    lock_is_held,
)
from .._processes import run
from . import program, versionlock

OUR_ID = "gpufleet-cuda"
OUR_ENTRY = f"/etc/yum.repos.d/{OUR_ID}.repo"
OUR_KEY = f"/etc/pki/rpm-gpg/RPM-GPG-KEY-{OUR_ID}"
CACHE = "/var/cache/dnf"
_FACTS_TIMEOUT = 30


class DnfError(GpuFleetError):
    def __init__(self, failure: str, complaint: str) -> None:
        self.complaint = as_sentence(complaint)
        super().__init__(f"dnf {failure}: {self.complaint} Mend that, and run again.")


class Dnf(ManagerSession):
    def __init__(
        self, folder: str, lock_timeout: int = DEFAULT_LOCK_TIMEOUT, *, is_sandbox: bool = False, **settings: Any
    ) -> None:
        """`settings` go to program.py with every question."""
        self._folder, self._lock_timeout = folder, lock_timeout
        self._moves: list[Move] = []
        self._settings = {
            "folder": folder,
            "is_sandbox": is_sandbox,
            "our_id": OUR_ID,
            "our_key": OUR_KEY,
            "entry": None,  # the text of our entry, if it is to differ from the file's
            "unlocked": versionlock.our_names(),
            "refresh": True,
            "dead": [],
            "preferred": None,  # only the driver's job has any
            **settings,
        }

    def working_entries(self, url: str) -> list[str]:
        return list(self.ask("entries", "cannot read its repositories", url=url))

    def simulate(self, wanted: Wanted) -> list[Move]:
        _require_no_lock_of_others(wanted)
        result = self.ask("simulate", "cannot do that", wanted=wanted)
        # The later steps work on the indexes that this one has fetched, and wait for no dead repository again.
        self._settings.update(refresh=False, dead=result["dead"])
        self._moves = [Move(*move) for move in result["moves"]]
        return self._moves

    def offers(self, is_wanted: Callable[[str], bool]) -> list[OfferedPackage]:
        rows = self.ask("offers", "cannot read its repositories", preferred={})
        return [{"name": name, "version": its, "url": url, "depends": []} for name, its, url in rows if is_wanted(name)]

    def prefer(self, versions: Mapping[str, str]) -> None:
        self._settings["preferred"] = dict(versions)

    def hashes(self, versions: Mapping[str, str]) -> dict[str, set[str]]:
        return {name: set(its) for name, its in self.ask("hashes", "fails", versions=versions).items()}

    def download(self, wanted: Wanted) -> None:
        self.ask("download", "cannot download the packages, and no package was changed", wanted=wanted)

    def install(self, wanted: Wanted) -> None:
        self.ask("install", "failed while installing", wanted=wanted, moves=self._moves)

    def mark_automatic(self, names: Sequence[str]) -> None:
        if names:
            finished = run(["dnf", "--cacheonly", "--disablerepo=*", "mark", "remove", *names], self._lock_timeout + 60)
            if finished.failure:
                raise DnfError("cannot mark the dependencies", finished.failure)

    def ask(self, verb: str, failure: str, timeout: int = LONGEST_RUN, **question: Any) -> Any:
        """While a lock is held the whole question is asked anew, since its holder may be changing the answer."""
        path, deadline = f"{self._folder}/question.json", time.monotonic() + self._lock_timeout
        source = program.__loader__.get_source(program.__name__)  # type: ignore[union-attr]
        while True:
            with open(path, "w") as file:
                json.dump({**self._settings, **question, "verb": verb}, file)
            finished = run([_dnfs_python(), "-I", "-B", "-c", source, path], timeout, _proxy_variables())
            answer = {"error": f"it {finished.failure}"} if finished.failure else json.loads(read_text(path))
            if "error" in answer:
                raise DnfError(failure, answer["error"])
            if "result" in answer:
                return answer["result"]
            if time.monotonic() > deadline:
                raise lock_is_held("dnf", self._lock_timeout, as_sentence(answer["locked"]))
            time.sleep(1)


def _dnfs_python() -> str:
    """On EL 8 it is /usr/libexec/platform-python, and no other Python can import dnf."""
    first_line = read_text("/usr/bin/dnf", 200).partition("\n")[0]
    if not first_line.startswith("#!"):
        raise GpuFleetError("This host has dnf 5, and only dnf 4 is supported. Set gpu_source to tarball or wheel.")
    return first_line[2:].split()[0]


def _proxy_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.lower().endswith("_proxy")}


def _require_no_lock_of_others(wanted: Wanted) -> None:
    if not versionlock.is_in_force():
        return
    for lock in versionlock.others_locks():
        for name, version in wanted.items():
            if version != "" and versionlock.is_of(name, lock) and not versionlock.allows(lock, name, version):
                raise GpuFleetError(
                    f"Someone has locked {lock} in {versionlock.path()}, so no package was changed. "
                    f"Run dnf versionlock delete {name} on the host, or use gpu_source=tarball."
                )


@contextlib.contextmanager
def on_the_host(lock_timeout: int) -> Iterator[Dnf]:
    with tempfile.TemporaryDirectory(prefix="gpufleet-dnf-") as folder:
        yield Dnf(folder, lock_timeout)


@contextlib.contextmanager
def sandbox(edits: Mapping[str, bytes], *, with_cache: bool = False) -> Iterator[Dnf]:
    """dnf with our files as they would be, by their real paths. A copy of the host's indexes spares fetching them."""
    with tempfile.TemporaryDirectory(prefix="gpufleet-dnf-") as folder:
        entry = edits[OUR_ENTRY].decode() if OUR_ENTRY in edits else read_text(OUR_ENTRY)
        for path in edits.keys() - {OUR_ENTRY}:
            here = f"{folder}/{os.path.basename(path)}"
            entry = entry.replace(path, here)
            with open(here, "wb") as file:
                file.write(edits[path])
        if with_cache:
            _copy_indexes(f"{folder}/cache", [""])
        yield Dnf(folder, is_sandbox=True, entry=entry, cache=f"{folder}/cache")


def cached_upgrades(names: Sequence[str], entries: Sequence[str]) -> dict[str, str]:
    """By the indexes that the host has of these entries. The distribution's are far larger, and are left unread."""
    with tempfile.TemporaryDirectory(prefix="gpufleet-dnf-") as folder:
        _copy_indexes(f"{folder}/cache", entries)
        dnf = Dnf(folder, 0, is_sandbox=True, refresh=False, unlocked=[], cache=f"{folder}/cache")
        return dict(dnf.ask("upgrades", "fails", _FACTS_TIMEOUT, names=names))


def _copy_indexes(target: str, starts: Sequence[str]) -> None:
    """Of the entries whose ids start so. Whatever cannot be copied, dnf fetches or does without."""

    def left_out(folder: str, names: list[str]) -> list[str]:
        unwanted = [name for name in names if folder == CACHE and not name.startswith(tuple(starts))]
        return [*unwanted, "packages", *(name for name in names if name.endswith(".pid"))]

    with contextlib.suppress(OSError):
        shutil.copytree(CACHE, target, ignore=left_out)
