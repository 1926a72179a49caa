"""Where pip and uv look for packages, read from their own files and variables."""

from __future__ import annotations

import configparser
import dataclasses
import os
import re
import sys
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from packaging.markers import Marker
from packaging.utils import canonicalize_name

from ...module_utils._errors import GpuFleetError

PYPI = "https://pypi.org/simple"


@dataclass(frozen=True)
class IndexSettings:
    """Each place is a URL or a path. URLs may hold credentials, so they are left out of repr()."""

    index: str = field(default=PYPI, repr=False)
    extra_indexes: tuple[str, ...] = field(default=(), repr=False)
    find_links: tuple[str, ...] = field(default=(), repr=False)
    no_index: bool = False
    first_index: bool = False  # uv takes a project from the first index that has it, and pip from all of them
    by_project: Mapping[str, str] = field(default_factory=dict, repr=False)
    certificate: str | None = None  # the file of the CAs to trust
    client_certificate: str | None = None
    trusted_hosts: tuple[str, ...] = ()  # their certificates are not checked
    proxy: str | None = field(default=None, repr=False)
    constraint_files: tuple[str, ...] = ()
    last_day: str | None = None  # such as 2025-01-31: files that were uploaded later are left out


def parse_toml(text: str, name: str) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib  # noqa: PLC0415 - slow to import
    else:
        import tomli as tomllib  # noqa: PLC0415
    try:
        return tomllib.loads(text.removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError as error:
        raise GpuFleetError(f"{name} is not valid TOML: {error}. Correct it, or restore it.") from error


def pip_settings(variables: Mapping[str, str] = os.environ) -> IndexSettings:
    """What `pip install` would use on this machine."""
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read(_pip_files(variables), encoding="utf-8-sig")
    except (configparser.Error, UnicodeDecodeError) as error:
        # The error's later lines quote the file, which may hold a password.
        raise GpuFleetError(
            f"pip's settings are damaged: {str(error).splitlines()[0]} See `pip config debug`."
        ) from None
    pairs = [pair for section in ("global", "install") if section in parser for pair in parser.items(section)]
    pairs += [(name[4:], value) for name, value in variables.items() if name.startswith("PIP_")]
    options = {name.lower().replace("_", "-").removeprefix("--"): value for name, value in pairs if value}
    return IndexSettings(
        index=options.get("index-url", PYPI),
        extra_indexes=tuple(options.get("extra-index-url", "").split()),
        find_links=tuple(options.get("find-links", "").split()),
        no_index=_is_true(options.get("no-index")),
        certificate=options.get("cert"),
        client_certificate=options.get("client-cert"),
        trusted_hosts=tuple(options.get("trusted-host", "").split()),
        proxy=options.get("proxy"),
        constraint_files=tuple(options.get("constraint", "").split()),
    )


def _is_true(value: object) -> bool:
    return str(value).lower() in ("1", "true", "yes", "on", "y", "t")


def _system_folders(variables: Mapping[str, str]) -> list[Path]:
    return [Path(folder) for folder in (variables.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")]


def _home(variables: Mapping[str, str]) -> Path:
    return Path(variables.get("HOME") or os.path.expanduser("~"))


def _user_folder(variables: Mapping[str, str]) -> Path:
    return Path(variables.get("XDG_CONFIG_HOME") or _home(variables) / ".config")


def _pip_files(variables: Mapping[str, str]) -> list[Path]:
    """A later file overrides an earlier one."""
    named = variables.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return []
    files = [*(folder / "pip/pip.conf" for folder in _system_folders(variables)), Path("/etc/pip.conf")]
    if not (named and os.path.exists(named)):
        files += [_home(variables) / ".pip/pip.conf", _user_folder(variables) / "pip/pip.conf"]
    files.append(Path(variables.get("VIRTUAL_ENV") or sys.prefix, "pip.conf"))
    return [*files, Path(named)] if named else files


def uv_settings(
    project_file_text: str = "",
    uv_toml_text: str | None = None,
    *,
    markers: Mapping[str, str] | None = None,
    extras: Collection[str] = (),
    folder: Path | None = None,
    variables: Mapping[str, str] = os.environ,
) -> IndexSettings:
    """What uv would use on this machine for a project with that pyproject.toml, and that uv.toml beside it.

    The target's `markers`, and the `extras` and groups in use, choose among a package's sources. Give `folder` only
    for a project of this machine's user. Relative paths start there, and only then do the project's indexes get that
    user's UV_INDEX_NAME_PASSWORD.
    """
    project = parse_toml(project_file_text, "pyproject.toml").get("tool", {}).get("uv", {})
    own = project if uv_toml_text is None else parse_toml(uv_toml_text, "uv.toml")
    layers = [_Layer(_uv_variables(variables), Path.cwd()), _Layer(own, folder), *_uv_files(variables)]
    try:
        indexes = [index for layer in layers for index in layer.indexes(variables)]
        named = {it.name: it.url for it in reversed([*indexes, *_Layer(project, folder).indexes(variables)])}
        searched = [index for index in indexes if not index.explicit]
        strategy = next((it.table["index-strategy"] for it in layers if "index-strategy" in it.table), "first-index")
        until = next((it.table["exclude-newer"] for it in layers if "exclude-newer" in it.table), "")
        day = re.match(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", str(until))
        return IndexSettings(
            index=next((it.url for it in searched if it.default and not it.flat), PYPI),
            extra_indexes=tuple(it.url for it in searched if not it.default and not it.flat),
            find_links=tuple(it.url for it in searched if it.flat),
            no_index=any(_is_true(layer.table.get("no-index")) for layer in layers),
            first_index=strategy == "first-index",
            by_project=dict(_uv_sources(project.get("sources", {}), named, markers, extras)),
            certificate=variables.get("SSL_CERT_FILE"),
            client_certificate=variables.get("SSL_CLIENT_CERT"),
            trusted_hosts=tuple(host for it in layers if it.folder for host in it.table.get("allow-insecure-host", [])),
            last_day=day[0] if day else None,
        )
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise GpuFleetError(f"uv's index settings are not valid ({error!r}). `uv lock --check` says where.") from error


@dataclass(frozen=True)
class _UvIndex:
    url: str
    name: str = ""
    default: bool = False
    explicit: bool = False
    flat: bool = False


@dataclass(frozen=True)
class _Layer:
    """One source of uv's settings. Its folder is None if its text comes from another machine."""

    table: Mapping[str, Any]
    folder: Path | None

    def indexes(self, variables: Mapping[str, str]) -> Iterator[_UvIndex]:
        table = self.table
        found = [
            _UvIndex(it["url"], it.get("name", ""), it.get("default", False), it.get("explicit", False), _is_flat(it))
            for it in table.get("index", [])
        ]
        found += [_UvIndex(url) for url in table.get("extra-index-url", [])]
        found += [_UvIndex(url, default=True) for url in filter(None, [table.get("index-url")])]
        found += [_UvIndex(url, flat=True) for url in table.get("find-links", [])]
        for index in found:
            yield dataclasses.replace(index, url=self._place(index, variables))

    def _place(self, index: _UvIndex, variables: Mapping[str, str]) -> str:
        if self.folder is None:
            return index.url
        if "://" not in index.url:
            return str(self.folder / index.url)
        prefix = f"UV_INDEX_{re.sub(r'[^A-Z0-9]', '_', index.name.upper())}_"
        login = [quote(variables.get(prefix + part, ""), safe="") for part in ("USERNAME", "PASSWORD")]
        return index.url.replace("://", f"://{':'.join(login)}@", 1) if any(login) else index.url


def _is_flat(index: Mapping[str, Any]) -> bool:
    return index.get("format") == "flat"


def _uv_variables(variables: Mapping[str, str]) -> dict[str, Any]:
    """The variables, as the table that a file would have."""
    indexes = []
    for variable in ("UV_INDEX", "UV_DEFAULT_INDEX"):
        for text in variables.get(variable, "").split():
            named = re.fullmatch(r"([\w.-]+)=(.+)", text)
            name, url = named.groups() if named else ("", text)
            indexes.append({"name": name, "url": url, "default": variable == "UV_DEFAULT_INDEX"})
    table = {
        "index": indexes,
        "index-url": variables.get("UV_INDEX_URL"),
        "extra-index-url": variables.get("UV_EXTRA_INDEX_URL", "").split(),
        "find-links": list(filter(None, variables.get("UV_FIND_LINKS", "").split(","))),
        "index-strategy": variables.get("UV_INDEX_STRATEGY"),
        "exclude-newer": variables.get("UV_EXCLUDE_NEWER"),
        "allow-insecure-host": variables.get("UV_INSECURE_HOST", "").split(),
    }
    return {name: value for name, value in table.items() if value}


def _uv_files(variables: Mapping[str, str]) -> list[_Layer]:
    """An earlier file overrides a later one."""
    if variables.get("UV_CONFIG_FILE"):
        files = [Path(variables["UV_CONFIG_FILE"])]
    elif _is_true(variables.get("UV_NO_CONFIG")):
        files = []
    else:
        system = [folder / "uv/uv.toml" for folder in (*_system_folders(variables), Path("/etc"))]
        files = [_user_folder(variables) / "uv/uv.toml", *[file for file in system if os.path.exists(file)][:1]]
    readable = [file for file in files if os.access(file, os.R_OK)]
    return [_Layer(parse_toml(file.read_text("utf-8", "replace"), str(file)), file.parent) for file in readable]


def _uv_sources(
    sources: Mapping[str, Any], indexes: Mapping[str, str], markers: Mapping[str, str] | None, extras: Collection[str]
) -> Iterator[tuple[str, str]]:
    for project, listed in sources.items():
        for source in listed if isinstance(listed, list) else [listed]:
            applies = Marker(source["marker"]).evaluate(dict(markers or {})) if "marker" in source else True
            if "index" in source and applies and all(source[it] in extras for it in ("extra", "group") if it in source):
                yield canonicalize_name(project), indexes[source["index"]]
                break
