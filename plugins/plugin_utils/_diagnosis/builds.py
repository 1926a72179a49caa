"""The toolkit against those who compile with it."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from ...module_utils import _versions
from ...module_utils._families import FAMILIES, FOR_EXTENSIONS
from ...module_utils._files import is_within
from ...module_utils._model.compilers import ChosenToolkit, Toolkit
from ...module_utils._model.facts import Facts
from ...module_utils._model.framework import FrameworkFacts
from .._knowledge.tables import components
from . import fixes
from .consumers import rule_of, title_of
from .evidence import line, listed
from .finding import ERROR, WARNING, Finding
from .fixes import Fix, Shell, SystemPackages
from .rules import Rules


class _Build(NamedTuple):
    """Something that compiles against a CUDA build of torch."""

    environment: str
    who: str
    toolkit: ChosenToolkit
    torch: FrameworkFacts


def _builds(facts: Facts) -> Iterator[_Build]:
    for environment in facts["environments"]:
        path, frameworks, toolkit = environment["path"], environment["frameworks"], environment["toolkit"]
        torch = next((item for item in frameworks if item["name"] == "torch" and item["built_with"]["cuda"]), None)
        for framework in frameworks:
            if torch and toolkit and rule_of(framework).get("compiles"):
                yield _Build(path, f"{title_of(framework)} in {path}", toolkit, torch)


def nvcc_mismatch(facts: Facts) -> Iterator[Finding]:
    for environment, who, toolkit, torch in _builds(facts):
        cuda = str(torch["built_with"]["cuda"])
        if toolkit["nvcc"] and _versions.major(toolkit["version"]) in ("", _versions.major(cuda)):
            continue  # another minor only draws a warning from torch
        suitable = [item for item in facts["toolkits"] if item["nvcc"] and _versions.agree(item["version"], cuda[:2])]
        if suitable:
            fix: Fix = (Shell(f"export CUDA_HOME={shlex.quote(suitable[0]['path'])}"),)
        else:
            fix = fixes.install(["toolkit"], cuda) + fixes.shell(".", f"{facts['store']['prefix']}/current/env.sh")
        found = f"would compile with nvcc {toolkit['version']}" if toolkit["nvcc"] else "finds no nvcc to compile with"
        yield Finding(
            "nvcc-mismatch",
            ERROR if toolkit["nvcc"] else WARNING,
            environment,
            f"{who} {found}, and {title_of(torch)} was built with CUDA {cuda}",
            [line("picks", f"{toolkit['path']} (by {toolkit['chosen_by']})")],
            fix,
        )


def headers_missing(facts: Facts) -> Iterator[Finding]:
    toolkits: dict[str, tuple[Toolkit | ChosenToolkit, list[str]]] = {
        item["path"]: (item, []) for item in facts["toolkits"] if item["default"]
    }
    for build in _builds(facts):
        toolkits.setdefault(build.toolkit["path"], (build.toolkit, []))[1].append(build.who)
    on_system = {header["component"] for header in facts["headers"] if header["path"].startswith("/usr/include/")}
    for path, (toolkit, users) in toolkits.items():
        absent = [name for name in FOR_EXTENSIONS if name not in {*toolkit["headers"], *on_system}]
        runtimes = [row for row in facts["libraries"] if row["component"] in absent and is_within(row["path"], path)]
        if not (toolkit["nvcc"] and absent and (users or runtimes)):
            continue
        packages = [components()[name].debian_package("dev", toolkit["version"] or "") for name in absent]
        if any(row["origin"] == "apt" for row in runtimes):
            fix: Fix = (SystemPackages(tuple(packages)),)
        else:
            exact = {row["component"]: f"=={row['version']}" for row in runtimes}
            fix = fixes.install((name + exact.get(name, "") for name in absent), toolkit["version"])
        yield Finding(
            "headers-missing",
            ERROR if users else WARNING,
            path,
            f"the toolkit in {path} has nvcc, but no {listed(FAMILIES[name].headers[0] for name in absent)}",
            [*(line("for", who) for who in users), line("from", ", ".join(packages))],
            fix,
        )


RULES = Rules(of_the_host=[nvcc_mismatch, headers_missing])
