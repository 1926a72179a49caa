"""Finds Python environments, and works out each one's sys.path from its files."""

from __future__ import annotations

import os
import pwd
import re
import threading
import time
from typing import Iterator, NamedTuple, Sequence

from .._files import list_folder, read_text
from .._loader.recipes import matches

DEPTH = 3
SECONDS = 10

_SHARED_ROOTS = ("/opt", "/srv", "/databricks", "/usr/local")
# Folders that hold one environment in each child, under a home or a conda installation.
_COLLECTIONS = (
    ".conda/envs",
    ".pyenv/versions",
    ".virtualenvs",
    ".cache/pypoetry/virtualenvs",
    ".local/pipx/venvs",
    ".local/share/pipx/venvs",
    ".local/share/virtualenvs",
    ".local/share/mamba/envs",
    ".local/share/uv/python",
    ".local/share/uv/tools",
)
_NOT_ENTERED = {"node_modules", "__pycache__", "include", "lib", "lib64", "share", "bin", "sbin", "pkgs", "lost+found"}


class Environment(NamedTuple):
    path: str
    kind: str  # system, user, venv, uv, conda or standalone (pyenv and its like)
    python: str | None
    own_sites: Sequence[str]
    inherited_sites: Sequence[str] = ()

    @property
    def sites(self) -> list[str]:
        return list(dict.fromkeys([*self.own_sites, *self.inherited_sites]))

    def activation_scripts(self) -> list[str]:
        return [f"{self.path}/bin/activate", *matches(self.path, "etc/conda/activate.d/*.sh")]


def prefix_of(path: str) -> str:
    """People name an environment by its folder, its interpreter or its site-packages."""
    return re.sub(r"/(bin/python[0-9.]*|lib/python[0-9.]+t?/(site|dist)-packages)$", "", os.path.normpath(path))


def environments_in(prefix: str) -> list[Environment]:
    """One for each Python version that has packages there."""
    config = dict(re.findall(r"(?m)^([\w-]+)\s*=\s*(.*?)\s*$", read_text(f"{prefix}/pyvenv.cfg")))
    environments = []
    for name in list_folder(f"{prefix}/lib"):
        # conda links python3.1 to python3.10 and later.
        if not re.fullmatch(r"python3\.[0-9]+t?", name) or os.path.islink(f"{prefix}/lib/{name}"):
            continue
        own = _sites(prefix, name)
        python = next(filter(os.path.exists, (f"{prefix}/bin/{name}", f"{prefix}/bin/python")), None)
        inherited: list[str] = []
        if config:
            kind = "uv" if "uv" in config else "venv"
            if config.get("include-system-site-packages", "").lower() == "true":
                inherited = _sites(os.path.dirname(config.get("home", "/usr/bin")), name)
        elif os.path.basename(prefix) == ".local" and not python:
            kind, python, inherited = "user", f"/usr/bin/{name}", _sites("/usr", name)
        elif prefix == "/usr":
            kind = "system"
        else:
            kind = "conda" if os.path.isdir(f"{prefix}/conda-meta") else "standalone"
        if own:
            environments.append(Environment(prefix, kind, python, own, inherited))
    return environments


def _sites(prefix: str, python: str) -> list[str]:
    folders = [f"{prefix}/lib/{python}/site-packages", f"{prefix}/lib64/{python}/site-packages"]
    if prefix == "/usr":
        folders = [f"/usr/local/lib/{python}/dist-packages", "/usr/lib/python3/dist-packages", *folders]
        folders += [] if os.path.exists(f"/usr/local/bin/{python}") else _sites("/usr/local", python)
    sites = {os.path.realpath(folder): folder for folder in reversed(folders) if os.path.isdir(folder)}
    present = [folder for folder in folders if folder in sites.values()]
    return [*present, *(added for site in present for added in _added_by_pth_files(site))]


def _added_by_pth_files(site: str) -> Iterator[str]:
    for file in (name for name in list_folder(site) if name.endswith(".pth")):
        for line in read_text(f"{site}/{file}", 1 << 16).splitlines()[:100]:
            if line.strip() and not line.startswith(("#", "import ")) and os.path.isdir(os.path.join(site, line)):
                yield os.path.normpath(os.path.join(site, line))


class Search:
    """Looks for prefixes in a thread of its own, so that a hung mount costs only the time limit."""

    def __init__(self, homes: Sequence[str], roots: Sequence[str], seconds: float = SECONDS) -> None:
        self._found: list[str] = []
        self._unreadable: list[str] = []
        self._deadline, self._seconds = time.monotonic() + seconds, seconds
        self._at: str | None = "the start"
        self._thread = threading.Thread(target=self._search, args=(homes, roots), daemon=True)
        self._thread.start()

    def result(self) -> tuple[list[str], list[str]]:
        """The prefixes, and notes on what could not be searched."""
        self._thread.join(max(0, self._deadline - time.monotonic()))
        notes = []
        if self._unreadable:
            more = f" and {len(self._unreadable) - 5} more" if len(self._unreadable) > 5 else ""
            notes.append(
                f"Not searched for environments, for lack of permission: {', '.join(self._unreadable[:5])}{more}."
            )
        if self._at:
            notes.append(
                f"The search for environments stopped after {self._seconds} seconds, at {self._at}. "
                "Name the others in gpu_environments."
            )
        return list(self._found), notes

    def _search(self, homes: Sequence[str], roots: Sequence[str]) -> None:
        level = [(folder, DEPTH) for folder in roots]
        for home in homes:
            self._at = home
            self._found += [f"{home}/.local", *read_text(f"{home}/.conda/environments.txt").splitlines()[:1000]]
            level += [(home, DEPTH), *((f"{home}/{name}", 1) for name in _COLLECTIONS if os.path.exists(f"{home}/."))]
        # Breadth first, so that what the limit cuts off is the deepest and least likely.
        while level:
            folder, depth = level.pop(0)
            if time.monotonic() >= self._deadline:
                return
            self._at = folder
            level += self._visit(folder, depth)
        self._at = None

    def _visit(self, folder: str, depth: int) -> list[tuple[str, int]]:
        if os.path.exists(f"{folder}/bin/python3") or os.path.exists(f"{folder}/pyvenv.cfg"):
            self._found.append(folder)
            if depth < DEPTH:  # a root such as /usr/local may be a prefix and hold others
                return [(f"{folder}/envs", 1)]
        if not depth:
            return []
        try:
            with os.scandir(folder) as entries:
                # Not is_dir for a link: on Python 3.7 it holds the GIL, so one into a hung mount stops every thread.
                names = [
                    entry.name
                    for entry in entries
                    if (depth == DEPTH and os.path.isdir(entry.path) if entry.is_symlink() else entry.is_dir())
                ]
        except PermissionError:
            self._unreadable.append(folder)
            return []
        except OSError:
            return []
        return [(f"{folder}/{name}", depth - 1) for name in sorted(names) if _is_entered(name)]


def _is_entered(name: str) -> bool:
    return name not in _NOT_ENTERED and (not name.startswith(".") or ("env" in name and name != ".pyenv"))


def search_usual_places() -> Search:
    people = [user.pw_dir for user in pwd.getpwall() if user.pw_uid == 0 or 1000 <= user.pw_uid < 65534]
    homes = [os.path.expanduser("~"), *people, *(f"/home/{name}" for name in list_folder("/home"))]
    return Search([home for home in dict.fromkeys(homes) if home != "/"], _SHARED_ROOTS)
