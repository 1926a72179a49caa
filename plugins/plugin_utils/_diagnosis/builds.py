"""The toolkit against those who compile with it."""

from __future__ import annotations

import shlex
from collections.abc import Iterator

from ...module_utils import _versions
from ...module_utils._families import FAMILIES
from ...module_utils._files import is_within
from .consumers import Row, rule_of, title_of
from .finding import ERROR, WARNING, Finding, line, listed
from .fixes import Target

# torch's own headers include all four, so no extension compiles without them.
_FOR_EXTENSIONS = ("cusparse", "cublas", "cusolver", "curand")


def _compilers(facts: Row) -> Iterator[tuple[Row, str, Row]]:
    """Each environment in which something compiles against a CUDA build of torch, what does, and that torch."""
    for environment in facts["environments"]:
        frameworks = environment["frameworks"]
        torch = next((item for item in frameworks if item["name"] == "torch" and item["built_with"]["cuda"]), None)
        for framework in frameworks:
            if torch and rule_of(framework).get("compiles"):
                yield environment, f"{title_of(framework)} in {environment['path']}", torch


def nvcc_mismatch(facts: Row, target: Target) -> Iterator[Finding]:
    for environment, who, torch in _compilers(facts):
        toolkit, cuda = environment["toolkit"], torch["built_with"]["cuda"]
        if toolkit["nvcc"] and _versions.major(toolkit["version"]) in ("", _versions.major(cuda)):
            continue  # another minor only draws a warning from torch
        suitable = [item for item in facts["toolkits"] if item["nvcc"] and _versions.agree(item["version"], cuda[:2])]
        if suitable:
            fix = f"export CUDA_HOME={shlex.quote(suitable[0]['path'])}"
        else:
            script = shlex.quote(f"{facts['store']['prefix']}/current/env.sh")
            fix = f"{target.install(['toolkit'], cuda)} && . {script}"
        found = f"would compile with nvcc {toolkit['version']}" if toolkit["nvcc"] else "finds no nvcc to compile with"
        yield Finding(
            "nvcc-mismatch",
            ERROR if toolkit["nvcc"] else WARNING,
            environment["path"],
            f"{who} {found}, and {title_of(torch)} was built with CUDA {cuda}",
            [line("picks", f"{toolkit['path']} (by {toolkit['chosen_by']})")],
            fix,
        )


def headers_missing(facts: Row, target: Target) -> Iterator[Finding]:
    toolkits: dict[str, tuple[Row, list[str]]] = {
        item["path"]: (item, []) for item in facts["toolkits"] if item["default"]
    }
    for environment, who, _ in _compilers(facts):
        toolkits.setdefault(environment["toolkit"]["path"], (environment["toolkit"], []))[1].append(who)
    on_system = {header["component"] for header in facts["headers"] if header["path"].startswith("/usr/include/")}
    for path, (toolkit, users) in toolkits.items():
        absent = [name for name in _FOR_EXTENSIONS if name not in {*toolkit["headers"], *on_system}]
        runtimes = [row for row in facts["libraries"] if row["component"] in absent and is_within(row["path"], path)]
        if not (toolkit["nvcc"] and absent and (users or runtimes)):
            continue
        packages = [f"lib{name}-dev-{(toolkit['version'] or '').replace('.', '-')}" for name in absent]
        if any(row["origin"] == "apt" for row in runtimes):
            fix = shlex.join(["sudo", "apt-get", "install", *packages])
        else:
            exact = {row["component"]: f"=={row['version']}" for row in runtimes}
            fix = target.install((name + exact.get(name, "") for name in absent), toolkit["version"])
        yield Finding(
            "headers-missing",
            ERROR if users else WARNING,
            path,
            f"the toolkit in {path} has nvcc, but no {listed(FAMILIES[name].headers[0] for name in absent)}",
            [*(line("for", who) for who in users), line("from", ", ".join(packages))],
            fix,
        )
