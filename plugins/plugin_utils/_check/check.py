"""Works out what the arguments of `gpufleet check` name, and checks each thing."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from ...module_utils import _versions
from ...module_utils._errors import GpuFleetError
from ...module_utils._system.files import read_text
from .._catalog.python_index import Target
from . import images
from .hosts import Hosts
from .in_image import ImageCheck
from .lock_files import explaining_damage, lock_file
from .other_pins import Advice, other_pins
from .packages import PackageCheck
from .requirements_files import lists_dependencies, project_file, requirements_file, typed
from .verdicts import Verdict
from .wanted import Wanted

_PROJECT_FILES = ("uv.lock", "pylock.toml", "poetry.lock", "pyproject.toml", "requirements.txt")
_NAME_OF_A_FILE = re.compile(r"[.~/].*|[^@]*\.(txt|in|lock|toml|tar|tgz|gz|json|ya?ml)")
_OTHER_FORMATS = re.compile(
    r".*\.(ya?ml|json|cfg|py|sif|ipynb|md)|Pipfile.*|(Docker|Container)file.*|pixi\.(lock|toml)"
)
_WHAT_IT_TAKES = "Give a uv.lock, pylock.toml, poetry.lock, pyproject.toml or requirements file, or an image."


@dataclass(frozen=True)
class Options:
    python: str | None = None
    usual_python: str = "{}.{}".format(*sys.version_info)  # where neither the user nor the project names one
    extras: Sequence[str] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    say: Callable[[str], None] = lambda _: None


@dataclass(frozen=True)
class Answer:
    name: str
    hosts: Hosts
    verdicts: Sequence[Verdict]
    python: str | None = None  # None for an image
    advice: Advice = field(default_factory=Advice)
    pins: Sequence[str] = ()  # what typed requirements come to, if that is the same on every host
    notes: Sequence[str] = ()
    bytes_fetched: int = 0


def check(words: Sequence[str], hosts: Hosts, options: Options) -> Iterator[Answer]:
    """Typed requirements are checked together, and each file and image by itself."""
    requirements = [word for word in words if _is_requirement(word)]
    for word in dict.fromkeys(word for word in words if word not in requirements):
        with _scratch() as scratch:
            yield _check_named(word, hosts, options, scratch)
    if requirements:
        with _scratch() as scratch:
            yield _check_packages(typed(requirements), hosts, options, scratch)


@contextlib.contextmanager
def _scratch() -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory(prefix="gpufleet-", ignore_cleanup_errors=True) as folder:
            yield Path(folder)
    except OSError as error:
        raise GpuFleetError(
            f"A file cannot be used: {error}. If it is a temporary one, set TMPDIR to another folder."
        ) from error


def _is_requirement(word: str) -> bool:
    """`torch` is a requirement even where a folder has that name, unless that folder is a project or an image."""
    if word.partition("#")[0].endswith(".whl"):
        return True
    if _NAME_OF_A_FILE.fullmatch(word) or os.path.isfile(word):
        return False
    if word and os.path.isdir(word) and any(it(Path(word)) for it in (_file_of, images.is_root, images.is_archive)):
        return False
    try:
        url = Requirement(word).url
    except InvalidRequirement:
        return not (
            re.fullmatch(r"[\w.:/@-]+", word) or os.path.exists(word)
        )  # so that the error is about a requirement
    return url is None or "://" in url  # name@sha256:... is an image


def _check_named(word: str, hosts: Hosts, options: Options, scratch: Path) -> Answer:
    path = Path(os.path.expanduser(re.sub("^(oci|oci-archive|docker-archive):", "", word)))
    if not os.path.lexists(path) and _NAME_OF_A_FILE.fullmatch(word):
        raise GpuFleetError(f"There is no file {path}. Check the path.")
    if path.exists() and not os.access(path, os.R_OK):
        raise GpuFleetError(f"{path} cannot be read: Permission denied. Check its owner and its mode.")
    if os.path.lexists(path) and not (images.is_root(path) or images.is_archive(path)):
        return _check_packages(wanted_in(path, options.extras), hosts, options, scratch)
    options.say(f"Unpacking {word}")
    if images.is_root(path):
        image = images.UnpackedImage(path)
    else:
        image = images.from_archive(path, scratch) if path.exists() else images.from_engine(word, scratch)
    options.say(f"Reading {word}")
    inside = ImageCheck(image, options.variables, scratch)
    notes = (
        ["An unpacked root has no ENV. --env gives its variables."]
        if image.folder == path and not options.variables
        else []
    )
    return Answer(word, hosts, inside.verdicts(hosts.kinds), notes=[*notes, *inside.notes])


def _file_of(folder: Path) -> Path | None:
    """Beside a requirements.txt, a pyproject.toml often has only the settings of tools."""
    files = [folder / name for name in _PROJECT_FILES if os.path.exists(folder / name)]
    if [file.name for file in files] == ["pyproject.toml", "requirements.txt"] and not lists_dependencies(folder):
        return files[1]
    return next(iter(files), None)


def wanted_in(path: Path, extras: Sequence[str]) -> Wanted:
    if path.is_dir():
        file = _file_of(path)
        if file is None:
            installed = " For an installed environment, use `gpufleet doctor`." * (path / "bin/python").exists()
            raise GpuFleetError(f"{path} is neither a project nor the root of an image. {_WHAT_IT_TAKES}{installed}")
        path = file
    if _OTHER_FORMATS.fullmatch(path.name):
        raise GpuFleetError(f"{path} is in a format that is not read. {_WHAT_IT_TAKES}")
    if "pyproject" in path.name:
        with explaining_damage(path):
            return project_file(path, extras)
    if path.suffix == ".toml" or (".lock" in path.suffixes and not path.name.startswith("requirements")):
        return lock_file(path, extras)
    return requirements_file(path)


def _check_packages(wanted: Wanted, hosts: Hosts, options: Options, scratch: Path) -> Answer:
    python = _python_for(wanted, options)
    options.say(f"Reading the index for {wanted.name}")
    packages = PackageCheck(wanted, python, options.variables, scratch)
    verdicts, advice = packages.verdicts(hosts.kinds), Advice()
    if any(verdict.errors or verdict.builds_for_the_gpu for verdict in verdicts):
        options.say("Looking for other pins")
        advice = other_pins(packages, verdicts)
    notes = []
    if wanted.other_extras and not any(verdict.packages for verdict in verdicts):
        notes.append(f"These extras and groups are left out, and --extra adds one: {', '.join(wanted.other_extras)}.")
    return Answer(wanted.name, hosts, verdicts, python, advice, packages.typed_pins(), notes, packages.bytes_fetched)


def _python_for(wanted: Wanted, options: Options) -> str:
    """The one that was named, else the project's, else the allowed one that is nearest to the usual."""

    def is_allowed(python: str) -> bool:
        return Target(python, "", "").has_python(wanted.requires_python)

    if options.python:
        if not is_allowed(options.python):
            raise GpuFleetError(f"{wanted.name} is for Python {wanted.requires_python}. Give --python one of those.")
        return options.python
    pinned = (
        re.search(r"(?m)^[^#\n]*?\b(3\.[0-9]+)[0-9.]*(t?)", read_text(f"{wanted.folder}/.python-version"))
        if wanted.folder
        else None
    )
    usual = _versions.parse(options.usual_python)[1]
    others = [f"3.{minor}" for minor in sorted(range(7, 30), key=lambda minor: abs(minor - usual))]
    choices = [*(["".join(pinned.groups())] if pinned else []), options.usual_python, *others]
    return next(filter(is_allowed, choices), choices[0])
