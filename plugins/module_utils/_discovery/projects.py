"""Finds the uv, Poetry or pixi project that manages an environment. Its next sync would undo a change made with pip."""

from __future__ import annotations

import base64
import contextlib
import glob
import hashlib
import json
import os
import pwd
import re
from pathlib import Path
from typing import Iterable, Iterator, Mapping, Sequence

from .._model.environment import PIXI, POETRY, UV, Project
from .._secrets import holds_a_secret, without_secrets
from .._system.files import read_text
from .distributions import Site, canonical
from .environments import Environment, venv_config

_LIMIT = 256 << 10
_IN_POETRYS_CACHE = re.compile(r".+-([\w-]{8})-py3\.[0-9]+t?")
_HEADER = re.compile(r"(?m)^(?=[ \t]*\[\[?[ \t]*[A-Za-z][^\]\n,=]*\]\]?[ \t]*(?:#.*)?\r?$)")
# The tables that tell what is required, and from where. Others, such as tasks and variables, may hold secrets.
_TELLING = re.compile(
    r"\s*\[+\s*(tool\.(uv(\.(sources|index|workspace)\b.*)?|poetry(\.(source|extras|group\.[^.\]]+))?)|(tool\.pixi\.)?"
    r"(project|workspace|environments\b.*|feature\.[^.\]]+|[^\]]*(dependenc|pypi-options)[^\]]*))\s*\]"
)
_URL = re.compile(r"""https?://[^\s"']+""")
_IN_A_HOME = (".local/bin", ".pixi/bin", ".cargo/bin", ".poetry/bin", "bin")


def project_of(environment: Environment, sites: Sequence[Site], variables: Mapping[str, str]) -> Project | None:
    """`sites` are the environment's own, and `variables` those of its user."""
    prefix = environment.path
    if environment.kind == "conda":
        return _pixis(prefix, variables)
    if environment.kind not in ("uv", "venv"):
        return None
    parent, name = os.path.split(prefix)
    if name == ".venv":
        managers = [it for it in (UV, POETRY) if os.path.isfile(f"{parent}/{it}.lock")]
        # A project that has moved from one tool to the other may still have both locks.
        return (
            _described(managers[0 if environment.kind == "uv" else -1], parent, prefix, variables) if managers else None
        )
    digest = _IN_POETRYS_CACHE.fullmatch(name)
    prompt = venv_config(prefix).get("prompt") if environment.kind == "uv" else None
    chosen = variables.get("UV_PROJECT_ENVIRONMENT")
    for folder in _folders_near(prefix, sites, variables) if digest or prompt or chosen else ():
        if digest and digest[1] == _poetrys_digest(folder):
            return _described(POETRY, folder, prefix, variables)
        if os.path.isfile(f"{folder}/uv.lock") and _is_uvs(prefix, folder, prompt, chosen):
            return _described(UV, folder, prefix, variables)
    return None


def requirements_file_of(environment: Environment) -> str | None:
    path = f"{os.path.dirname(environment.path)}/requirements.txt"
    return path if environment.kind in ("uv", "venv") and os.path.isfile(path) else None


def _folders_near(prefix: str, sites: Sequence[Site], variables: Mapping[str, str]) -> Iterator[str]:
    """An environment does not name its project. That is often above it, installed in it, or the current folder."""

    def starts() -> Iterator[str | None]:
        yield from (os.path.dirname(prefix), variables.get("PWD"))
        yield from (it.source() for site in sites for it in site.distributions)

    for start in (it for it in starts() if it and it.startswith("/")):
        yield from (str(it) for it in (Path(start), *Path(start).parents) if os.path.isfile(f"{it}/pyproject.toml"))


def _poetrys_digest(folder: str) -> str:
    """Poetry puts this in the name of a project's environment."""
    return base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(os.path.realpath(folder))).digest()).decode()[:8]


def _is_uvs(prefix: str, folder: str, prompt: str | None, chosen: str | None) -> bool:
    """Without UV_PROJECT_ENVIRONMENT to go by, the sign is the prompt, which uv sets to the project's name."""
    own = os.path.join(folder, chosen or ".venv")
    if chosen or os.path.exists(own):
        return os.path.realpath(own) == os.path.realpath(prefix)
    names = re.findall(r"""(?m)^name *= *["'](.+?)["']""", read_text(f"{folder}/pyproject.toml", _LIMIT))
    return bool(prompt) and canonical(str(prompt)) in map(canonical, names[:1])


def _pixis(prefix: str, variables: Mapping[str, str]) -> Project | None:
    folder, is_inside, name = prefix.rpartition("/.pixi/envs/")
    if not is_inside:  # a detached environment
        try:
            stored = json.loads(read_text(f"{prefix}/conda-meta/pixi", _LIMIT) or "{}")
            folder, name = os.path.dirname(stored["manifest_path"]), str(stored["environment_name"])
        except (ValueError, LookupError, TypeError, RecursionError):
            return None
    project = _described(PIXI, folder, prefix, variables)
    return project and {**project, "environment": name}


def _described(manager: str, folder: str, prefix: str, variables: Mapping[str, str]) -> Project | None:
    names = ["pixi.toml", "pyproject.toml"] if manager == PIXI else ["pyproject.toml"]
    root = next(filter(os.path.isfile, (f"{folder}/{name}" for name in names)), None)
    if root is None:
        return None
    manifests = {root: _telling_tables(root)}
    if manager == UV:
        manifests.update((path, _telling_tables(path)) for path in _members(folder, manifests[root]))
    path = variables.get("PATH", "").split(":")
    is_on_path = any(programs_named(manager, path))
    return {
        "manager": manager,
        "folder": folder,
        "program": manager if is_on_path else next(programs_named(manager, bins_of(os.stat(prefix).st_uid)), manager),
        "manifests": manifests,
        "lock": f"{folder}/{manager}.lock",
        "settings": _without_secrets(read_text(f"{folder}/uv.toml", _LIMIT)) if manager == UV else "",
        "environment": None,
    }


def _members(folder: str, text: str) -> list[str]:
    """The files of a uv workspace's other members."""

    def files_in(key: str) -> set[str]:
        listed = re.search(rf"(?s)\bworkspace\b.*?\b{key}\s*=\s*\[(.*?)\]", text)
        patterns = re.findall(r"""["']([^"']+)["']""", listed[1]) if listed else []
        found = (path for it in patterns for path in glob.glob(f"{glob.escape(folder)}/{it}/pyproject.toml"))
        return set(map(os.path.normpath, found))

    return sorted(files_in("members") - files_in("exclude"))


def _telling_tables(path: str) -> str:
    return _without_secrets("".join(filter(_TELLING.match, _HEADER.split(read_text(path, _LIMIT)))))


def _without_secrets(text: str) -> str:
    text = re.sub(r"""(?m)^[ \t]*#.*\n?|[ \t]+#[^"'\n]*$""", "", text)
    return _URL.sub(lambda url: without_secrets(url[0]) if holds_a_secret(url[0]) else url[0], text)


def bins_of(uid: int) -> list[str]:
    """Where the installers of uv, Poetry, pixi and micromamba put a user's copy."""
    with contextlib.suppress(KeyError):
        return [f"{pwd.getpwuid(uid).pw_dir}/{name}" for name in _IN_A_HOME]
    return []


def programs_named(name: str, folders: Iterable[str]) -> Iterator[str]:
    paths = (os.path.join(folder, name) for folder in folders if folder.startswith("/"))
    return (path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK))
