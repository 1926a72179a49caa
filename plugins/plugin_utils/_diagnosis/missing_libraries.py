"""Rules for a library that is missing, off the search path, damaged, or installed by conda in the wrong major."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...module_utils import _versions
from ...module_utils._model.facts import Facts, Library
from ...module_utils._nvidia.families import split_name
from .._findings import fixes
from .._findings.finding import ERROR, Finding, Rules
from .._findings.fixes import CondaInstall, Fix, system_install
from .._fixes.framework_builds import builds_for_the_hosts_cuda
from .._fixes.libraries import wheels_for_its_cuda, wheels_named_like, within_environment
from .._knowledge.compatibility import is_at_least
from .._knowledge.tables import components, is_built_for, table
from .._model.consumers import Consumer, component_of, main_soname
from .._model.evidence import line, listed
from .._model.gpu_packages import is_meant_for_cpus
from .driver.health import has_gpus_for_cuda

_DEBIAN_PACKAGES = {"libz.so.1": "zlib1g", "libgomp.so.1": "libgomp1", "libstdc++.so.6": "libstdc++6"}


def not_found(consumer: Consumer, facts: Facts) -> Iterator[Finding]:
    absent = [soname for soname, load in consumer.loads.items() if load["path"] is None]
    if not has_gpus_for_cuda(facts):
        absent = [soname for soname in absent if not soname.startswith(("libcuda.so", "libnvidia-"))]
    if not absent or (consumer.environment and is_meant_for_cpus(consumer.environment, facts)):
        return
    subject = consumer.subject or consumer.loads[absent[0]]["needed_by"] or absent[0]
    copies = {soname: copy_that_serves(consumer, facts, soname) for soname in absent}
    reachable = {soname: copy for soname, copy in copies.items() if copy}
    if reachable:
        yield Finding(
            "library-unreachable",
            ERROR,
            subject,
            f"{consumer.title} does not find {_summed(list(reachable))}, which this host has elsewhere",
            list(dict.fromkeys(line("unused", f"{copy['path']} ({copy['version']})") for copy in reachable.values())),
            fixes.library_path_with(map(fixes.folder_of, reachable.values())),
        )
    missing = [soname for soname in absent if soname not in reachable]
    if missing:
        users = set(filter(None, (consumer.loads[soname]["needed_by"] for soname in missing)))
        misfit = conda_took_another(consumer, facts, missing)
        yield Finding(
            "library-missing",
            ERROR,
            subject,
            f"{consumer.title} needs {_summed(missing)}, which this host lacks"
            + (f"; {misfit.cause}" if misfit else ""),
            [*(line("for", user) for user in sorted(users)[:3]), *_other_copies(consumer, facts, missing)],
            proposals=[misfit.fix] if misfit else _provide(consumer, facts, missing),
        )


def _summed(sonames: list[str]) -> str:
    by_main: dict[str, str] = {}
    for soname in sorted(sonames, key=lambda soname: soname != main_soname(soname)):
        by_main.setdefault(main_soname(soname), soname)
    return listed(by_main.values())


def _objection(consumer: Consumer, library: Library, soname: str) -> str | None:
    """Why the consumer cannot use this copy of the component, or None if it can."""
    cuda, main = _versions.major(consumer.built_with["cuda"]), consumer.files.get(main_soname(soname))
    reasons = []
    if library["soname"] != main_soname(soname):
        reasons.append(f"it is {library['soname']}")
    elif main and fixes.folder_of(main) == fixes.folder_of(library):
        reasons.append(f"it is incomplete, with no {soname}")
    built = _versions.shorten(consumer.built_with["cudnn"], 2) if library["component"] == "cudnn" else ""
    if not reasons and "." in built and library["version"] and not is_at_least(library["version"], built):
        reasons.append(f"it is older than {built}")
    if cuda and not is_built_for(library["component"], library["version"] or "", library["cuda"], cuda):
        reasons.append(f"it is for {'CUDA ' + library['cuda'] if library['cuda'] else 'another CUDA'}")
    if not consumer.can_use(library):
        reasons.append(
            "it is in conda's package cache" if "/pkgs/" in library["path"] else "it is another environment's"
        )
    return ", and ".join(reasons) or None


def copy_that_serves(consumer: Consumer, facts: Facts, soname: str) -> Library | None:
    copies = [
        library
        for library in facts["libraries"]
        # The consumer already searches the loader's path, so a copy there must lack this sub-library.
        if library["component"] == component_of(soname) and not library["on_loader_path"]
        if not _objection(consumer, library, soname)
    ]
    return max(copies, key=lambda row: (row["origin"] == "pip", _versions.parse(row["version"])), default=None)


def _other_copies(consumer: Consumer, facts: Facts, missing: list[str]) -> list[str]:
    lines: dict[str, str] = {}
    # Other environments' copies explain the least, so they come last and are the first to be cut.
    for library in sorted(facts["libraries"], key=lambda row: not consumer.can_use(row) and row["origin"] == "pip"):
        for soname in missing:
            if library["component"] == component_of(soname):
                why = _objection(consumer, library, soname) or f"it is incomplete, with no {soname}"
                lines.setdefault(library["path"], line("other", f"{library['path']} ({library['version']}): {why}"))
    return list(lines.values())[:6]


def _provide(consumer: Consumer, facts: Facts, missing: list[str]) -> list[Fix]:
    known = [soname for soname in missing if component_of(soname)]
    if not known:
        return [*wheels_named_like(consumer, missing), packages_with(facts, missing)]
    incomplete = [load for name, load in consumer.files.items() if main_soname(name) in map(main_soname, known)]
    for load in incomplete:
        if consumer.environment and load["origin"] == "pip" and str(load["package"]).startswith("nvidia"):
            return [fixes.pip_install(consumer.environment, f"{load['package']}=={load['version']}", reinstall=True)]
    cuda = consumer.built_with["cuda"] or cuda_of(known)
    requests = (_request(consumer, soname) for soname in known)
    return [
        *wheels_for_its_cuda(consumer, known),
        *builds_for_the_hosts_cuda(consumer, facts),
        *within_environment(consumer, facts, known, cuda),
        fixes.install(requests, _versions.major(cuda) or None, take_over=bool(incomplete)),
    ]


def packages_with(facts: Facts, sonames: Sequence[str]) -> Fix:
    """Installs the distribution's packages for these libraries. An rpm is found by the soname that it provides."""
    packages = [_DEBIAN_PACKAGES[soname] for soname in sonames if soname in _DEBIAN_PACKAGES]
    if facts["package_manager"] == "apt" and not packages:
        return fixes.shell("apt-file", "search", sonames[0])
    return system_install(facts, apt=packages, rpm=[f"{soname}()(64bit)" for soname in sonames])


def _request(consumer: Consumer, soname: str) -> str:
    component, major = str(component_of(soname)), _versions.major(split_name(soname)[1])
    if components()[component].in_toolkit:
        return component
    built = consumer.built_with["cudnn"] if component == "cudnn" else None
    minor = _versions.shorten(built, 2)
    return f"{component}>={minor},<{int(major) + 1}" if "." in minor else f"{component}=={major}"


def cuda_of(sonames: list[str]) -> str | None:
    """The CUDA major whose toolkit has all the toolkit sonames among these, if exactly one does."""
    by_cuda = {
        cuda: {name for names in row.values() for name in names} for cuda, row in table("frameworks")["sonames"].items()
    }
    wanted = set(sonames) & set().union(*by_cuda.values())
    fitting = [cuda for cuda, names in by_cuda.items() if wanted <= names]
    return fitting[0] if len(fitting) == 1 else None


def unloadable(consumer: Consumer, facts: Facts) -> Iterator[Finding]:
    """The loader stops at a damaged file, and does not go on to an intact copy."""
    for path, fault in {str(it["path"]): it for it in consumer.faults if it["kind"] == "unloadable"}.items():
        name = os.path.basename(path)
        if consumer.environment and fault["wheel"]:
            fix = fixes.pip_install(consumer.environment, fault["wheel"], reinstall=True)
        else:
            fix = fixes.shell("sudo", "mv", "--no-clobber", path, f"{os.path.dirname(path)}/damaged-{name}")
        yield Finding(
            "soname-mismatch",
            ERROR,
            consumer.subject or path,
            f"{consumer.title} stops at a damaged {name}: {fault['details'][0]}",
            [line("opens", path)],
            fix,
            about=name,
        )


RULES = Rules(of_a_consumer=[not_found, unloadable])


class Misfit(NamedTuple):
    cause: str
    evidence: list[str]
    fix: Fix


def conda_took_another(consumer: Consumer, facts: Facts, sonames: Sequence[str]) -> Misfit | None:
    """Detects that conda installed the wrong major, so that the loader falls back on the host's copy."""
    environment = consumer.environment
    if environment is None:
        return None
    versions = {item["name"]: item["version"] for item in environment["packages"] if item["origin"] == "conda"}
    theirs = [row for row in facts["libraries"] if row["package"] in versions and consumer.can_use(row)]
    wanted: dict[str, str] = {}
    evidence = []
    for soname in sonames:
        copies = [row for row in theirs if row["component"] == component_of(soname)]
        if copies and all(split_name(row["soname"])[1] != split_name(soname)[1] for row in copies):
            package = str(copies[0]["package"])
            # Packages named cuda-* or cudatoolkit have CUDA's own version number.
            cuda = consumer.built_with["cuda"] if package.startswith("cuda") else None
            wanted[package] = cuda or _versions.major(split_name(soname)[1])
            evidence.append(line("conda", f"{copies[0]['path']} of {package} {versions[package]} is not {soname}"))
    if not wanted:
        return None
    packages = tuple(f"{package}={version}" for package, version in wanted.items())
    return Misfit(
        f"conda installed {listed(f'{package} {versions[package]}' for package in wanted)}, which is for another CUDA",
        evidence,
        (CondaInstall(environment["path"], packages, tuple(environment["conda_channels"])),),
    )
