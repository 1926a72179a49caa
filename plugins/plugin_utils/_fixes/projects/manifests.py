"""What a project's files declare, and edits of them for which its manager has no command."""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ....module_utils._errors import GpuFleetError
from ..._catalog.index_settings import parse_toml
from .change import NotEditableError

MAIN, EXTRA, GROUP = "main", "extra", "group"


class Declared(NamedTuple):
    """One place in which a project requires a package."""

    name: str
    kind: str = MAIN
    part: str = ""  # the name of the extra, of the group, or of pixi's feature
    marker: str = ""
    extras: tuple[str, ...] = ()
    platform: str = ""  # pixi's
    is_condas: bool = False
    specifier: str = ""

    @property
    def text(self) -> str:
        extras = f"[{','.join(self.extras)}]" if self.extras else ""
        return self.name + extras + self.specifier + (self.marker and f"; {self.marker}")


@dataclass
class Manifest:
    path: str
    text: str

    @cached_property
    def data(self) -> dict[str, Any]:
        return parse_toml(self.text, self.path)

    def table(self, *keys: str) -> Mapping[str, Any]:
        """Empty if the file has no such table."""
        found: Any = self.data
        for key in keys:
            found = found.get(key) if isinstance(found, dict) else None
        return found if isinstance(found, dict) else {}

    def standard_dependencies(self) -> Iterator[Declared]:
        """Those in the tables that every tool reads."""
        lists = [(MAIN, "", self.table("project").get("dependencies"))]
        lists += [(EXTRA, *it) for it in self.table("project", "optional-dependencies").items()]
        lists += [(GROUP, *it) for it in self.table("dependency-groups").items()]
        lists += [(GROUP, "dev", self.table("tool", "uv").get("dev-dependencies"))]
        for kind, part, lines in lists:
            for it in requirements_in(lines).values():
                place = Declared(canonicalize_name(it.name), kind, part, str(it.marker or ""), tuple(sorted(it.extras)))
                yield place._replace(specifier=str(it.specifier))

    def has_header(self, table: str) -> bool:
        return bool(re.search(rf"(?m)^\s*\[{re.escape(table)}\]", self.text))

    def edit(self, script: str) -> tuple[str, ...]:
        return ("sed", "--in-place", "--follow-symlinks", script, self.path)

    def append(self, *lines: str) -> tuple[str, ...]:
        self.text += "\n".join(["", *lines, ""])
        if self._parsed(self.text) is None:  # it has that table already, inline or with dotted keys
            raise NotEditableError(self.path, lines[0])
        return self.edit("$a\\\\n" + "\\n".join(line.replace("\\", "\\\\") for line in lines))

    def set_key(self, table: str, key: str, value: str) -> tuple[str, ...]:
        """Sets a key whose value takes one line. `value` is TOML."""
        if not self.has_header(table):
            return self.append(f"[{table}]", f"{key} = {value}")
        self._require_one_line(table, key)
        header, line = rf"/^\s*\[{_for_sed(table)}\]/", f"{key} = {value}".replace("\\", "\\\\")
        return self.edit(rf'{header},/^\s*\[/{{/^\s*"\?{_for_sed(key)}"\?\s*=/d}}; {header}a {line}')

    def set_version(self, table: str, key: str, version: str) -> tuple[str, ...]:
        """In a key's inline table, whose other fields stay. They may hold a login, which the facts lack."""
        self._require_one_line(table, key)
        rows, line = rf"/^\s*\[{_for_sed(table)}\]/,/^\s*\[/", rf"""/^\s*["']\?{_for_sed(key)}["']\?\s*=/"""
        new = f"version = {json.dumps(version)}"
        return self.edit(rf"""{rows}{{{line}{{s/\bversion\s*=\s*["'][^"']*["']/{new}/; t; s/{{/{{ {new},/}}}}""")

    def _require_one_line(self, table: str, key: str) -> None:
        """sed edits lines, so a value in a table of its own, or on several lines, would be left in pieces."""
        value = self.table(*table.split(".")).get(key)
        lines = re.findall(rf"""(?m)^[ \t]*["']?{re.escape(key)}["']?[ \t]*=.*\n?""", self.text)
        if value is not None and not (self.has_header(table) and {key: value} in map(self._parsed, lines)):
            raise NotEditableError(self.path, f"{table}.{key}")

    def _parsed(self, text: str) -> dict[str, Any] | None:
        with contextlib.suppress(GpuFleetError):
            return parse_toml(text, self.path)
        return None

    def set_in_list(self, table: str, key: str, requirement: str) -> tuple[str, ...]:
        """Puts a requirement into a list, in place of the one for the same package."""
        name, new = canonicalize_name(Requirement(requirement).name), json.dumps(requirement)
        listed = self.table(*table.split(".")).get(key)
        old = next((text for text, it in requirements_in(listed).items() if canonicalize_name(it.name) == name), None)
        if listed is None and not re.search(rf"(?m)^{key} = ", self.text):
            command = self.set_key(table, key, f"[{new}]")
            self.text += f"{key} = []\n" if f"{key} = " not in self.text else ""
            return command
        start, new = rf"^\s*{key}\s*=\s*\[", re.sub(r"[\\/&]", r"\\\g<0>", new)
        if not re.search(f"(?m){start}", self.text):
            raise NotEditableError(self.path, f"{table}.{key}")
        if old is None:
            return self.edit(f"s/{start}/&{new}, /")
        # Only the first match is in this list. A later table may have the same requirement.
        pattern = f"""/["']{_for_sed(old).replace('"', ".")}["']/"""
        return self.edit(f"/{start}/{{:next; {pattern}!{{n; b next}}; s{pattern}{new}/}}")


def requirements_in(lines: object) -> dict[str, Requirement]:
    """By their text. A group may also include another group, which is no requirement."""
    found = {}
    for text in (it for it in lines if isinstance(it, str)) if isinstance(lines, list) else ():
        try:
            found[text] = Requirement(text)
        except InvalidRequirement:
            continue
    return found


def _for_sed(text: str) -> str:
    return re.sub(r"[][\\/.*^$]", r"\\\g<0>", text)
