"""Proposes other builds of a framework, which the host's driver and GPUs run."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ...module_utils import _versions
from ...module_utils._loader.late import is_in_span
from ...module_utils._model.environment import Base, EnvironmentFacts, FrameworkFacts
from ...module_utils._model.facts import Facts
from .._findings import fixes
from .._findings.fixes import CondaInstall, Fix
from .._model.consumers import Consumer, frameworks_in, rule_of
from .._model.limits import HostLimits, limits_of
from .extension_builds import known_of
from .known_releases import build_of, frameworks, release_of
from .outcome import versions_in
from .wanted import names_in

Row = Mapping[str, Any]  # of `builds` or `variants` in frameworks.yml
# The wheels whose files have the same names for both CUDAs. From CUDA 13 on, the toolkit's lie in another folder.
_SHARE_FILES = ("cudnn", "nccl", "cusparselt", "nvshmem")
_SHARED_WITH_CUDA_11 = ("curand", "cusolver", "nvtx")


def first_build(base: Base, environment: EnvironmentFacts, facts: Facts) -> str:
    """The requirement for a framework that is not installed. Its newest release may need a newer driver."""
    limits = limits_of(facts, *frameworks_in(environment))
    rows = [it for it in _for_its_python(frameworks().get(base["name"], {}), environment) if _runs(it, limits)]
    return str(rows[0]["install"]) if rows and facts["driver"] else base["package"]


def builds_that_suit(consumer: Consumer, facts: Facts, cuda: str | None = None) -> list[Fix]:
    """Other builds of the same release come first, and then other releases. `cuda` asks for that major."""
    environment, framework = consumer.environment, consumer.framework
    if not (environment and framework):
        return []
    rule, limits = rule_of(framework), limits_of(facts, consumer)
    rows = [
        it
        for it in _rows(framework, environment)
        if _runs(it, limits) and _versions.agree(it["cuda"], cuda or it["cuda"])
    ]
    if framework["origin"] == "conda":
        requests = ((rule["conda"]["gpu"], f"cuda-version={row['cuda']}") for row in rows[:1])
        return [(CondaInstall(environment["path"], packages),) for packages in requests]
    return [
        fixes.pip_uninstall(environment, *_in_the_way(environment, framework, row))
        + _install(environment, framework, row)
        for row in rows
    ]


def builds_for_the_hosts_cuda(consumer: Consumer, facts: Facts) -> list[Fix]:
    """For a framework that brings no CUDA with it, the builds of its release for the CUDA that the host has."""
    framework = consumer.framework
    if not framework or framework["name"] in ("torch", "tensorflow", "jax") or framework["origin"] == "conda":
        return []
    copies = [it for it in facts["libraries"] if it["component"] == "cublas" and it["origin"] not in ("pip", "conda")]
    majors = {_versions.major(it["version"]) for it in copies}
    others = [] if _versions.major(framework["built_with"]["cuda"]) in majors else sorted(majors, reverse=True)
    builds = [_without_extras(fix) for major in others for fix in builds_that_suit(consumer, facts, major)]
    return [fix for fix in builds if names_in(fix[-1])[0].endswith(f"=={framework['version']}")]


def _without_extras(fix: Fix) -> Fix:
    """They would install a second CUDA."""
    *removal, install = fix
    assert isinstance(install, fixes.PipInstall)
    return (*removal, replace(install, requirements=tuple(re.sub(r"\[.*\]", "", it) for it in install.requirements)))


def _for_its_python(rule: Mapping[str, Any], environment: EnvironmentFacts) -> list[Row]:
    python = environment["python_version"].rstrip("t")
    return [row for row in rule.get("builds", ()) if not python or is_in_span(python, row.get("python", {}))]


def _runs(row: Row, limits: HostLimits) -> bool:
    has_code = limits.has_code_in(row.get("architectures", "").split())
    return limits.runs(row["cuda"]) and not limits.is_newer_than(row["cuda"]) and has_code


def _rows(framework: FrameworkFacts, environment: EnvironmentFacts) -> Iterator[Row]:
    """Each has what to `install`. One from the makers' own index also has a `label`, such as cu126."""
    rule, name, version = rule_of(framework), framework["name"], framework["version"]
    releases = _for_its_python(rule, environment)

    def variants(release: str, install: str) -> Iterator[Row]:
        for row in (it for it in rule.get("variants", ()) if is_in_span(release, it)):
            label = f"cu{row['cuda'].replace('.', '')}"
            # Without the label, an installer would think that the installed build satisfies the request.
            yield {**row, "label": label, "install": install if "*" in install else f"{install}+{label}"}

    yield from (it for it in variants(version, f"{name}=={version}") if it["cuda"] != framework["built_with"]["cuda"])
    release = release_of(name, version)
    for row in releases if release and "wheel" in release["source"] else ():  # older ones had other extras
        package = row.get("package", name)
        build = build_of(name, package, version, None)
        if package != framework["package"] and build and _versions.agree(build.cuda, _versions.major(row["cuda"])):
            yield {
                "package": package,
                "cuda": build.cuda,
                "install": f"{re.split('[=<>]', row['install'])[0]}=={version}",
            }
    yield from releases
    for row in releases:
        yield from variants(row["install"].partition("==")[2], row["install"])


def _in_the_way(environment: EnvironmentFacts, framework: FrameworkFacts, row: Row) -> list[str]:
    """The packages to uninstall first: they share files with the new build, or pip would mistake them for it."""
    old, new = _versions.major(framework["built_with"]["cuda"]), _versions.major(row["cuda"])
    is_another_package = framework["package"] != row.get("package", framework["name"])
    # JAX's plugin goes beside jaxlib.
    projects = [framework["package"]] if (is_another_package or not old) and framework["package"] != "jaxlib" else []
    if old and old != new:
        shared = [*_SHARE_FILES, *(_SHARED_WITH_CUDA_11 if "11" in (old, new) else ())]
        projects += [name for name in framework["companions"] if f"cuda{old}" in name]
        projects += [it for it in versions_in(environment) if it in [f"nvidia-{name}-cu{old}" for name in shared]]
    return projects


def _install(environment: EnvironmentFacts, framework: FrameworkFacts, row: Row) -> Fix:
    companions = [
        _companion(name, version, row) for name, version in framework["companions"].items() if "cuda" not in name
    ]
    index = f"{rule_of(framework)['index']}/{row['label']}" if "label" in row else None
    is_open = not re.search("[=<>]", row["install"]) and framework["package"] in (row.get("package"), "jaxlib")
    return fixes.pip_install(
        environment, row["install"], *companions, with_dependencies=True, upgrade=is_open, index=index
    )


def _companion(name: str, installed: str, row: Row) -> str:
    """Pins a companion such as torchaudio. Recent ones do not pin torch, so pip would keep one that is too new."""
    rule, release = known_of(name)["follows_torch"], _versions.parse(row["install"].partition("==")[2])
    label = f"+{row['label']}" if "+" in row["install"] else ""
    if release[:2] > _versions.parse(rule["until"]):
        return f"{name}=={installed}{label}" if label else name
    series = f"{rule['major']}.{release[1] + rule['offset']}"
    if label:  # torchvision 0.15.1 and torchaudio 2.0.1 are those for torch 2.0.0
        return f"{name}=={series}.{release[2] + (release[1] == 0)}{label}"
    return f"{name}=={series}.*"
