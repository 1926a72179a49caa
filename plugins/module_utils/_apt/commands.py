"""Running apt: on the host's own state, or in a sandbox that leaves that state alone."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
import time
from typing import Callable, Iterator, Mapping, NamedTuple, Sequence

from .._errors import GpuFleetError
from .._files import list_folder, read_text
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
from .._processes import Finished, run
from .sources import plain_url

_SETTINGS = "/etc/apt/apt.conf.d"

# needrestart would restart other people's services.
_VARIABLES = {"DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1", "APT_LISTCHANGES_FRONTEND": "none"}
_OPTIONS = (
    "Acquire::AllowInsecureRepositories=false",
    "APT::Get::AllowUnauthenticated=false",
    "APT::Get::AutomaticRemove=false",
    "Acquire::http::Timeout=30",
    "Dpkg::Options::=--force-confdef",
    "Dpkg::Options::=--force-confold",
    "Dpkg::Use-Pty=false",
)
_INSTALL = ("install", "--yes", "--no-install-recommends", "--allow-downgrades", "--reinstall", "--purge")
_IS_LOCKED = re.compile("Could not get lock|Unable to (acquire|lock)|locked by another process")


class Apt(ManagerSession):
    def __init__(self, lock_timeout: int = DEFAULT_LOCK_TIMEOUT, sandbox_root: str | None = None) -> None:
        self._lock_timeout = lock_timeout
        # apt reads APT_CONFIG before the host's settings, and the file of -c after them.
        self._variables = {**_VARIABLES, "APT_CONFIG": f"{sandbox_root}/first.conf"} if sandbox_root else _VARIABLES
        options = ["-c", f"{sandbox_root}/apt.conf"] if sandbox_root else []
        self._options = [*options, *(word for option in _OPTIONS for word in ("-o", option))]

    def update(self) -> Finished:
        """Other people's dead sources make it fail, and it still updates the rest."""
        return self._patiently(["apt-get", *self._options, "-o", "Acquire::Retries=1", "update"])

    def simulate(self, wanted: Wanted) -> list[Move]:
        finished = self._required(
            ["apt-get", *self._options, "--simulate", *_INSTALL, *_words(wanted)], "cannot do that"
        )
        found = re.findall(r"(?m)^(Inst|Remv|Purg) ([^\s:]+)\S*(?: \[(\S+)\])?(?: \((\S+))?", finished.stdout)
        return [Move(name, old or None, new if verb == "Inst" else None) for verb, name, old, new in found]

    def offers(self, is_wanted: Callable[[str], bool]) -> list[OfferedPackage]:
        cache = ["apt-cache", *self._options]
        names = list(filter(is_wanted, self._required([*cache, "pkgnames"], "fails").stdout.split()))
        depends = {}
        for stanza in self._patiently([*cache, "show", *names]).stdout.split("\n\n"):
            fields = dict(re.findall(r"(?m)^(Package|Version|Depends): (.*)", stanza))
            needed = re.findall(r"(?:^|[,|] *)([^\s,|:(]+)", fields.get("Depends", ""))
            depends[fields.get("Package"), fields.get("Version")] = needed
        table = self._patiently([*cache, "madison", *names]).stdout
        return [
            {"name": name, "version": version, "url": plain_url(url), "depends": depends.get((name, version), [])}
            for name, version, url in re.findall(r"(?m)^ *([^\s:]+) \| +(\S+) \| (\S+) .*Packages$", table)
        ]

    def prefer(self, versions: Mapping[str, str]) -> None:
        """apt reads its main file of preferences before the folder, so these beat every pin of the host."""
        pins = [f"Package: {name}\nPin: version {its}\nPin-Priority: 1001\n" for name, its in versions.items()]
        self._preferences = tempfile.NamedTemporaryFile("w", prefix="gpufleet-apt-")  # noqa: SIM115 - it goes with self
        self._preferences.write("\n".join([*pins, read_text("/etc/apt/preferences")]))
        self._preferences.flush()
        self._options += ["-o", f"Dir::Etc::preferences={self._preferences.name}"]

    def hashes(self, versions: Mapping[str, str]) -> dict[str, set[str]]:
        found: dict[str, set[str]] = {}
        shown = self._required(["apt-cache", *self._options, "show", *_words(versions)], "fails")
        for stanza in shown.stdout.split("\n\n"):
            fields = dict(re.findall(r"(?m)^(Package|SHA256): (.*)", stanza))
            if len(fields) == 2:
                found.setdefault(fields["Package"], set()).add(fields["SHA256"])
        return found

    def purge(self, names: Sequence[str]) -> None:
        self._required(["dpkg", "--purge", *names], "cannot purge the packages that were removed")

    def download(self, wanted: Wanted) -> None:
        command = ["apt-get", *self._options, "-o", "Acquire::Retries=4", "--download-only", *_INSTALL, *_words(wanted)]
        self._required(command, "cannot download the packages, and no package was changed")

    def install(self, wanted: Wanted) -> None:
        self._required(["apt-get", *self._options, *_INSTALL, *_words(wanted)], "failed while installing")

    def mark_automatic(self, names: Sequence[str]) -> None:
        if names:
            self._required(["apt-mark", "auto", *names], "cannot mark the dependencies")

    def finish_interrupted(self) -> None:
        """What stays unfinished needs its dependencies or its files, which the install that follows brings."""
        self._patiently(["dpkg", "--force-confdef", "--force-confold", "--configure", "--pending"])

    def _required(self, command: Sequence[str], failure: str) -> Finished:
        finished = self._patiently(command)
        if finished.failure:
            raise GpuFleetError(f"apt {failure}: {complaint(finished)} Mend that, and run again.")
        return finished

    def _patiently(self, command: Sequence[str]) -> Finished:
        """Debian 10's apt cannot wait for its lock by itself."""
        deadline = time.monotonic() + self._lock_timeout
        while True:
            finished = run(command, LONGEST_RUN, self._variables)
            if not (finished.failure and _IS_LOCKED.search(finished.stderr)) or "ermission denied" in finished.stderr:
                return finished
            if time.monotonic() > deadline:
                raise lock_is_held("apt", self._lock_timeout, complaint(finished))
            time.sleep(1)


def _words(wanted: Wanted) -> list[str]:
    return [f"{name}-" if its is None else f"{name}={its}" if its else name for name, its in wanted.items()]


def complaint(finished: Finished) -> str:
    lines = [*finished.stdout.splitlines(), *finished.stderr.splitlines()]
    telling = [line for line in lines if re.match(r"[EW]: |dpkg: |.*(Depends|Conflicts|Breaks): |.*overwrite", line)]
    failed = next((at for at, line in enumerate(lines) if line.startswith("dpkg: error processing package")), None)
    if failed is not None:  # the cause is in the last words of the package's script, or in dpkg's next line
        telling = [*lines[max(failed - 3, 0) : failed + 2], *(line for line in telling if not line.startswith("W: "))]
    return as_sentence(" ".join(list(dict.fromkeys(telling))[:8]) or str(finished.failure))


class Sandbox(NamedTuple):
    apt: Apt
    lists: str


@contextlib.contextmanager
def sandbox(sources: Mapping[str, str], others: Mapping[str, bytes]) -> Iterator[Sandbox]:
    """apt with only these lists of sources. `others` are files as they would be, by their real paths."""
    with tempfile.TemporaryDirectory(prefix="gpufleet-apt-") as root:
        os.chmod(root, 0o755)  # apt fetches as the user _apt
        for folder in ("sources", "settings", "auth", "lists/partial", "cache/archives/partial"):
            os.makedirs(f"{root}/{folder}")
            os.chmod(f"{root}/{folder.partition('/')[0]}", 0o755)
        moved = {path: f"{root}/{'auth/' if 'auth' in path else ''}{os.path.basename(path)}" for path in others}

        def write(path: str, content: bytes) -> None:
            for real, here in moved.items():
                content = content.replace(real.encode(), here.encode())
            with open(path, "wb") as file:
                os.fchmod(file.fileno(), 0o600 if "/auth/" in path or path.endswith("apt.conf") else 0o644)
                file.write(content)

        for number, (path, text) in enumerate(sources.items()):
            write(f"{root}/sources/{number:03}{os.path.splitext(path)[1]}", text.encode("utf-8", "surrogateescape"))
        for path, content in others.items():
            write(moved[path], content)
        # A file that is to be replaced is left out: a proxy that is only cleared stays, empty, and breaks apt.
        for name in list_folder(_SETTINGS):
            if f"{_SETTINGS}/{name}" not in others:
                os.symlink(f"{_SETTINGS}/{name}", f"{root}/settings/{name}")
        write(f"{root}/first.conf", f'Dir::Etc::parts "{root}/settings";\n'.encode())
        settings = [content for path, content in others.items() if os.path.dirname(path) == _SETTINGS]
        settings += [f'Dir::Etc::netrcparts "{root}/auth";'.encode() for path in others if "auth" in path]
        write(f"{root}/apt.conf", b"\n".join([_SANDBOX.format(root=root).encode(), *settings]))
        yield Sandbox(Apt(sandbox_root=root), f"{root}/lists")


_SANDBOX = """
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
Dir::Etc::sourcelist "/dev/null";
Dir::Etc::sourceparts "{root}/sources";
Dir::State::Lists "{root}/lists";
Dir::Cache "{root}/cache";
Dir::Log "{root}";
"""
