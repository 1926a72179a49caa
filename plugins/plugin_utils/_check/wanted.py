"""What a user wants installed, whichever file or arguments said so."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ...module_utils._errors import GpuFleetError
from .._catalog.python_index import IndexSettings, PythonIndex, Release, Target
from .._catalog.resolver import applies, parse_requirement


@dataclass(frozen=True)
class Wanted:
    name: str  # for messages
    settings: Callable[[Target], IndexSettings]
    requirements: Sequence[str] = ()
    constraints: Sequence[str] = ()
    overrides: Sequence[Requirement] = ()
    prereleases: bool = False
    locked: Callable[[PythonIndex], dict[str, Release]] | None = None  # a lock file's releases for the index's target
    requires_python: str = ""
    not_judged: Mapping[str, str] = field(default_factory=dict)  # by what the file calls it, the reason
    folder: Path | None = None  # None for requirements that were typed
    other_extras: Sequence[str] = ()  # the project's extras and groups that are left out

    def overrides_for(self, target: Target) -> dict[str, str | None]:
        """As in uv, a project is left out where none of its overrides holds."""
        holding = [it for it in self.overrides if applies(it, target.markers())]
        return {
            **{canonicalize_name(it.name): None for it in self.overrides},
            **{canonicalize_name(it.name): str(it.specifier) for it in holding},
        }


def with_specifier(text: str, specifier: str) -> str:
    requirement = parse_requirement(text)
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    marker = f"; {requirement.marker}" if requirement.marker else ""
    return text if requirement.url else f"{requirement.name}{extras}{specifier}{marker}"


def pinned(text: str, releases: Mapping[str, Release]) -> str:
    release = releases.get(canonicalize_name(parse_requirement(text).name))
    return with_specifier(text, f"=={release.version}") if release else text


def read_user_file(path: Path) -> str:
    """PowerShell's `pip freeze > requirements.txt` writes UTF-16."""
    try:
        data = path.read_bytes()
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except OSError as error:
        raise GpuFleetError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError:
        text = data.decode("latin-1")  # at most a comment has such bytes, unless it is no text at all
    if "\0" in text:
        raise GpuFleetError(f"{path} is not a text file. Give requirements, a lock file or an image's archive.")
    if "\n<<<<<<< " in f"\n{text}":
        raise GpuFleetError(f"{path} has the marks of an unfinished merge. Resolve the conflict, or lock again.")
    return text.replace("\r\n", "\n").replace("\r", "\n")
