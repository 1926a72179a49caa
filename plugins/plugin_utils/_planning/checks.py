"""What gpu_verify should look at, from a host's facts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...module_utils import _versions
from ...module_utils._discovery.environments import prefix_of
from .._catalog.tables import components
from .host import Row


def system_libraries(facts: Row) -> list[dict[str, str]]:
    return [
        {key: library[key] for key in ("component", "version", "path")}
        for library in facts["libraries"]
        if library["on_loader_path"] and library["origin"] != "store" and library["version"]
    ]


def with_our_packages(libraries: Sequence[Row], facts: Row) -> list[Row]:
    """Like the store, they are always checked; but a toolkit that is not the default is off the loader's path."""
    ours = {package["name"] for item in (facts["apt"] or {}).get("sets", ()) for package in item["packages"]}
    packaged = [
        {key: library[key] for key in ("component", "version", "path")}
        for library in facts["libraries"]
        if library["origin"] == "apt" and library["package"] in ours and library["version"]
        if library["on_loader_path"] or not components()[library["component"]].in_toolkit
    ]
    return list({library.get("path"): library for library in [*packaged, *libraries]}.values())


def toolkits(facts: Row) -> list[str]:
    return [toolkit["path"] for toolkit in sorted(facts["toolkits"], key=lambda toolkit: not toolkit["default"])]


def environments(facts: Row, named: Sequence[Row]) -> list[dict[str, Any]]:
    """The facts keep no job's variables, which may hold secrets."""

    def variables_of(path: str) -> Any:
        # Only the host knows where a home is.
        ends = {prefix_of(item["path"]): item["env"] for item in named}
        in_a_home = (env for start, env in ends.items() if start[0] == "~" and path.endswith(start[start.find("/") :]))
        return ends.get(path) or next(in_a_home, None)

    return [{**row, "env": variables_of(row["path"])} for row in facts["environments"]]


def cudnn_with_headers(facts: Row, outside_the_store: Sequence[Row]) -> dict[str, Any] | None:
    """Its `version` as the checks name it, and its `cuda` major where that is known."""
    checked = [*facts["store"]["builds"], *outside_the_store]
    for library in facts["libraries"]:
        for item in checked if library["component"] == "cudnn" and library["headers"] else ():
            if item["component"] == "cudnn" and _versions.agree(item["version"], library["version"]):
                return {"version": item["version"], "cuda": library["cuda"]}
    return None
