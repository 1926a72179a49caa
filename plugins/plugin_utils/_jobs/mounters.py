"""Which hosts of a play share a folder of stacks. Each has a process, so files in the run's cache pass the word."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypedDict, cast

from ...module_utils._errors import GpuFleetError
from ...module_utils._files import replace_text
from ...module_utils._model.mounts import Mount, Mounter
from ...module_utils._mounters import record_file
from .._diagnosis.evidence import listed
from .._planning.stacks import require_one_architecture, what_it_must_suit
from .._run_cache import RunCache
from .._settings import Settings
from .._stack_settings import KEYS, StacksSettings
from .job import Job
from .result import HostResult

_ANY_MACHINES_NAMES = ("localhost", "127.0.0.1", "::1")
_MOST_NAMED = 5


class HostSurvey(TypedDict):
    host: str  # in the inventory
    mount: Mount
    definitions: dict[str, str]  # a digest for each stack that the host's variables define


class StackOutcome(TypedDict):
    """What the host that writes a stack has done to it."""

    result: HostResult
    diffs: list[dict[str, str]]
    generation: str | None  # its number
    is_in_place: bool  # as it was planned, though that host's own checks may have failed


class Board:
    def __init__(self, cache: RunCache) -> None:
        self._folder = cache.folder("stacks")

    def clear(self, host: str) -> None:
        """An earlier play of the same run may have left something."""
        for topic in ("survey", "written", "rehearsed"):
            self._file(topic, host).unlink(missing_ok=True)

    def post_survey(self, survey: HostSurvey) -> None:
        replace_text(str(self._file("survey", survey["host"])), json.dumps(survey))

    def survey(self, host: str) -> HostSurvey | None:
        file = self._file("survey", host)
        return cast("HostSurvey", json.loads(file.read_text())) if file.exists() else None

    def post_written(self, host: str, stacks: Mapping[str, StackOutcome], *, check_mode: bool) -> None:
        replace_text(str(self._file("rehearsed" if check_mode else "written", host)), json.dumps(stacks))

    def written(self, host: str, *, check_mode: bool) -> dict[str, StackOutcome]:
        file = self._file("rehearsed" if check_mode else "written", host)
        return dict(json.loads(file.read_text())) if file.exists() else {}

    def _file(self, topic: str, host: str) -> Path:
        return self._folder / f"{topic}-{hashlib.sha256(host.encode()).hexdigest()}"


def survey(job: Job, its: StacksSettings) -> HostSurvey:
    """A host with no stack to install leaves no mark, and still counts for those that others write."""
    settings, host = job.settings, job.target.host
    definitions = {stack.name: stack.settings(settings) for stack in its.stacks}
    installs = any(it.state == "present" for it in definitions.values())
    mount = job.machine.mount(settings.stacks_root, dry_run=job.check_mode or not installs)
    mounter = mount["host"]
    mounter["name"] = mounter["name"] if host in _ANY_MACHINES_NAMES else host
    mounter["driver"] = settings.assume.driver or mounter["driver"]
    mounter["capabilities"] = list(settings.assume.compute_capability or mounter["capabilities"])
    return {"host": host, "mount": mount, "definitions": {name: _digest(it) for name, it in definitions.items()}}


def _digest(settings: Settings) -> str:
    return hashlib.sha256(repr([getattr(settings, key) for key in KEYS]).encode()).hexdigest()[:16]


class StacksFolder:
    """One host's folder of stacks, with the hosts of the play that share it."""

    def __init__(self, job: Job, its: StacksSettings, board: Board) -> None:
        self._job, own = job, board.survey(job.target.host) or survey(job, its)
        self._mount, self.root = own["mount"], own["mount"]["root"]
        others = (it for it in map(board.survey, its.hosts) if it and _is_the_same(self._mount, it["mount"]))
        self.sharers = list({it["host"]: it for it in (*others, own)}.values())
        self._present = {it["mount"]["host"]["name"]: it["mount"]["host"] for it in self.sharers}

    def writer_of(self, stack: str) -> str:
        """The first in the play that can write. Where none can, the first finds out whether one has to."""
        defining = [it for it in self.sharers if stack in it["definitions"]]
        writer = max(defining, key=lambda it: it["mount"]["writable"])
        for other in defining:
            if other["definitions"][stack] != writer["definitions"][stack]:
                raise GpuFleetError(
                    f"{writer['host']} and {other['host']} share {self.root}, and their variables define the stack "
                    f"{stack} differently. Define it once for both, or give the two definitions two names."
                )
        return writer["host"]

    def require_a_place(self) -> None:
        if not (self._mount["exists"] or self._mount["writable"]):
            raise GpuFleetError(
                f"{self.root} does not exist, and this user cannot make it. Mount it, or make it for the user who "
                "connects, or set gpu_stacks_root, or add --become."
            )

    @cached_property
    def mounters(self) -> list[Mounter]:
        """Those of this run as they are now, which are noted for later runs, and the others as they were last seen."""
        machine = self._job.machine
        recorded = {it["name"]: it for it in machine.mount(self.root, with_recorded=True, dry_run=True)["recorded"]}
        everyone = [it for _, it in sorted({**recorded, **self._present}.items())]
        try:
            require_one_architecture(everyone, self.root)
        except GpuFleetError as error:
            raise GpuFleetError(" ".join([str(error), *self._about_the_absent(everyone)])) from error
        news = [it for name, it in self._present.items() if _limits(it) != _limits(recorded.get(name))]
        if news and self._mount["writable"] and not self._job.check_mode:
            machine.mount(self.root, news, dry_run=False)
        return everyone

    def remarks(self) -> list[str]:
        """Messages that are written for one host's plan speak of "this host", which here is all of them."""
        if len(self.mounters) == 1:
            return []
        suits = f"It must suit the {len(self.mounters):,} hosts that mount {self.root}"
        return [f"{suits}: {what_it_must_suit(self.mounters)}.", *self._about_the_absent(self.mounters)]

    def _about_the_absent(self, mounters: Sequence[Mounter]) -> list[str]:
        absent = [it["name"] for it in mounters if it["name"] not in self._present]
        if not absent:
            return []
        names = [*absent[:_MOST_NAMED], *([f"{len(absent) - _MOST_NAMED:,} more"] if absent[_MOST_NAMED:] else [])]
        return [
            f"Not in this run, and counted as last seen: {listed(names)}. For a host that no longer mounts it, "
            f"delete its file, such as {record_file(self.root, absent[0])}."
        ]


def _limits(mounter: Mounter | None) -> object:
    return mounter and (mounter["os"]["glibc"], mounter["driver"], mounter["capabilities"])


def _is_the_same(one: Mount, other: Mount) -> bool:
    if one["id"] and other["id"]:  # machines that were cloned from one image have the same id on their own disks
        return one["id"] == other["id"] and len({one["local_to"], other["local_to"]} - {None}) < 2
    # Before the folder is marked, a host that has it from the network or read-only must be served by another.
    return one["root"] == other["root"] and any(not (it["id"] or it["local_to"]) for it in (one, other))
