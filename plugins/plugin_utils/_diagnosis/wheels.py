"""Rules for wheels that overwrite other packages' files, and for environments that bundle their own CUDA."""

import os
from collections.abc import Iterator

from ...module_utils import _versions
from ...module_utils._model.environment import Clobbered, EnvironmentFacts
from ...module_utils._model.facts import Facts
from ...module_utils._model.trace import Trace
from ...module_utils._nvidia.names import cuda_major_of, is_nvidia_wheel
from .._findings import fixes
from .._findings.finding import ERROR, INFO, WARNING, Finding, Rules
from .._findings.fixes import CondaRemove, Fix, RemoveRecord
from .._fixes.extension_builds import index_of
from .._fixes.framework_builds import builds_that_suit
from .._fixes.objections import needs
from .._model.consumers import Copies, component_of, frameworks_in, is_usable, title_of
from .._model.evidence import line, listed
from .._model.limits import limits_of


def wheel_clobbered(facts: Facts) -> Iterator[Finding]:
    copies = Copies(facts)
    for environment in facts["environments"]:
        for row in environment["clobbered"]:
            packages, survivor = row["packages"], survivor_of(environment, row, copies.seen_from(environment))
            names = listed(f"{name} {version}" for name, version in packages.items())
            if row["gone"]:
                message, state = f"files of {names} in {environment['path']} are gone", "is gone"
            else:
                message = f"{names} in {environment['path']} overwrite each other's files"
                state = f"has the bytes of {row['on_disk']}" if row["on_disk"] else "may have the bytes of either"
            yield Finding(
                "wheel-clobbered",
                WARNING if row["on_disk"] == survivor or _is_unmissed(environment, row) else ERROR,
                environment["path"],
                message,
                [line("file", f"{row['path']} {state}")],
                about=" ".join(packages),
                proposals=list(_keeping(survivor, environment, row, copies.seen_from(environment))),
            )


def _keeping(survivor: str, environment: EnvironmentFacts, row: Clobbered, facts: Facts) -> Iterator[Fix]:
    """Uninstalling a wheel deletes the files that it shares, so the one that stays must be put back."""
    version, others = row["packages"][survivor], [name for name in row["packages"] if name != survivor]
    again = fixes.pip_install(environment, f"{survivor}=={version}", reinstall=True, index=index_of(survivor, version))
    yield fixes.pip_uninstall(environment, *others) + again
    # A framework that needs one of the others may have a build for the same CUDA as the rest.
    for consumer in frameworks_in(environment) if _cuda_in(survivor) else ():
        if consumer.framework and any(needs(consumer.framework, name) for name in others):
            yield from (build + again for build in builds_that_suit(consumer, facts, _cuda_in(survivor))[:1])


def _is_unmissed(environment: EnvironmentFacts, row: Clobbered) -> bool:
    """Whether what is gone is a library of NVIDIA's that no package is known to load."""
    traces: list[Trace] = [*environment["frameworks"], *environment["extensions"]]
    name = os.path.basename(row["path"])
    is_nvidias = all(map(is_nvidia_wheel, row["packages"]))
    is_loaded = any(
        (component_of(it) or it) == (component_of(name) or name) for trace in traces for it in trace["loads"]
    )
    return row["gone"] and is_nvidias and bool(environment["frameworks"]) and not is_loaded


def survivor_of(environment: EnvironmentFacts, row: Clobbered, facts: Facts) -> str:
    """The wheel to keep: what most frameworks need, else one for their or the host's CUDA, else that on disk."""
    frameworks = environment["frameworks"]
    others = [framework for framework in frameworks if framework["package"] not in row["packages"]]
    required = {item["name"] for framework in frameworks for item in framework["requires"]}
    # With builds for several CUDAs installed, the framework's `package` is just the first by name, so ignore it.
    required |= {it["package"] for it in frameworks if sum(map(bool, map(_cuda_in, row["packages"]))) < 2}
    theirs = {_versions.major(framework["built_with"]["cuda"]) for framework in others}
    at_hand = {_versions.major(it["version"]) for it in facts["toolkits"]}
    at_hand |= {
        _versions.major(it["version"])
        for it in facts["libraries"]
        if it["component"] in ("cudart", "cublas") and is_usable(environment, it)
    }

    def rank(name: str) -> tuple[int, ...]:
        cuda = _cuda_in(name)
        return (
            name in required,
            sum(needs(framework, name) for framework in frameworks),
            cuda in theirs,
            not cuda or limits_of(facts, *frameworks_in(environment)).runs(cuda),
            cuda in at_hand,
            name == row["on_disk"],
        )

    return max(row["packages"], key=rank)


def _cuda_in(project: str) -> str | None:
    return cuda_major_of(project.removesuffix("x"))  # as in cupy-cuda12x


def misplaced(environment: EnvironmentFacts, facts: Facts) -> set[str]:
    """The wheels in each file conflict where the wheel to keep has been overwritten."""
    rows = [(row, survivor_of(environment, row, facts)) for row in environment["clobbered"]]
    return {
        name
        for row, survivor in rows
        if row["on_disk"] != survivor
        for name in row["packages"]
        if len(row["packages"]) > 1
    }


def written_over(facts: Facts) -> Iterator[Finding]:
    for environment in facts["environments"]:
        for row in environment["overwritten"]:
            package, version, path = row["package"], row["version"], environment["path"]
            forget: Fix = (RemoveRecord(row["record"]),)
            note = "files of both may be there, and pip may report either version"
            if row["earlier_origin"] == "conda":
                forget = (CondaRemove(path, (row["earlier"],)),)
                note = "files of both may be there, and conda's next change may write over pip's"
            again = fixes.pip_install(
                environment, f"{package}=={version}", reinstall=True, index=index_of(package, version)
            )
            yield Finding(
                "wheel-clobbered",
                WARNING,
                path,
                f"pip's {package} {version} in {path} was written over "
                f"{row['earlier_origin']}'s {row['earlier']} {row['earlier_version']}",
                [line("record", row["record"]), line("note", note)],
                forget + again,
                about=f"{package} over {os.path.basename(row['record'])}",
            )


def bundled_libraries(facts: Facts) -> Iterator[Finding]:
    on_system = {
        "CUDA": [toolkit["version"] for toolkit in facts["toolkits"] if toolkit["default"]],
        "cuDNN": [
            _versions.shorten(row["version"], 3)
            for row in facts["libraries"]
            if row["component"] == "cudnn" and row["on_loader_path"]
        ],
    }
    for environment in facts["environments"]:
        own: dict[str, str] = {}
        evidence: dict[str, str] = {}
        users = []
        for consumer, framework in zip(frameworks_in(environment), environment["frameworks"], strict=True):
            for name, component, parts in (("CUDA", "cudart", 2), ("cuDNN", "cudnn", 3)):
                load = next(iter(consumer.found(component).values()), None)
                if load and load["origin"] in ("pip", "conda"):
                    own.setdefault(name, _versions.shorten(load["version"], parts))
                    users.append(title_of(framework))
                    evidence.setdefault(load["path"], consumer.show(load)[0])
        if own:
            theirs = [f"{name} {version}" for name in own for version in on_system[name]]
            yield Finding(
                "bundled-libraries",
                INFO,
                environment["path"],
                f"{environment['path']} has its own {listed(f'{name} {version}' for name, version in own.items())} "
                f"for {listed(users)}" + (f", and does not use the system's {listed(theirs)}" if theirs else ""),
                list(evidence.values()),
            )


RULES = Rules(of_the_host=[wheel_clobbered, written_over, bundled_libraries])
