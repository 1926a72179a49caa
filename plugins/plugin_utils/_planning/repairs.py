"""What to do in a Python environment about its findings, and whether that made things worse."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from ...module_utils import _versions
from ...module_utils._discovery.distributions import site_folder_of
from ...module_utils._files import is_within
from ...module_utils._model.environment import EnvironmentFacts
from ...module_utils._model.facts import Facts
from .._diagnosis import fixes
from .._diagnosis.absence import copy_that_serves
from .._diagnosis.commands import Target, command_for
from .._diagnosis.consumers import Consumer, frameworks_in, title_of
from .._diagnosis.diagnose import diagnose
from .._diagnosis.finding import ERROR, INFO, Finding
from .._diagnosis.versions import cudnn_for_all
from .._diagnosis.wheels import survivor_of
from .._requests import split_requirement
from .host import Host
from .limits import combined, cudnn_limits

Published = Callable[[str], list[str]]  # the versions of a project that fit the host


@dataclass
class Repair:
    path: str
    site: str | None = None
    install: dict[str, str] = field(default_factory=dict)  # project -> version
    remove: list[str] = field(default_factory=list)
    library_path: list[str] = field(default_factory=list)
    script: str | None = None  # the activation script that gets the library path
    notes: list[str] = field(default_factory=list)
    addresses: set[str] = field(default_factory=set)  # finding ids

    def may_change(self, file: str) -> bool:
        """Only pip's files in the environment's own folder, which for the system's Python is under /usr/local."""
        site = site_folder_of(file)
        if not site or not is_within(site, self.path) or is_within(site, "/usr/lib") or self.site not in (None, site):
            return False
        self.site = site
        return True


def plan_repair(
    environment: EnvironmentFacts, facts: Facts, published: Published, target: Target, *, has_own_variables: bool
) -> Repair:
    repair = Repair(environment["path"])
    _unclobber(repair, environment, facts)
    for consumer in _in_every_order(environment):
        if consumer.too_old_cudnn():
            _upgrade_cudnn(repair, consumer, Host(facts), published)
    findings = [finding for finding in findings_in(repair.path, facts) if finding.severity != INFO]
    # An activation script has no say over a job that sets its own variables.
    if any(finding.id == "library-unreachable" for finding in findings) and not has_own_variables:
        _extend_library_path(repair, environment, facts, target)
    repair.notes += [
        f"Left alone: {finding.message}." + (f" Run: {command_for(finding.fix, target)}" if finding.fix else "")
        for finding in findings
        if finding.id not in repair.addresses
    ]
    return repair


def findings_in(path: str, facts: Facts) -> list[Finding]:
    return [finding for finding in diagnose(facts) if finding.subject == path]


def new_errors(before: Sequence[Finding], after: Sequence[Finding]) -> list[Finding]:
    added = Counter(it.id for it in after if it.severity == ERROR) - Counter(
        it.id for it in before if it.severity == ERROR
    )
    return [finding for finding in after if finding.id in added and finding.severity == ERROR]


def _in_every_order(environment: EnvironmentFacts) -> Iterator[Consumer]:
    for consumer in frameworks_in(environment):
        yield from filter(None, [consumer, *map(consumer.after, environment["frameworks"])])


def _unclobber(repair: Repair, environment: EnvironmentFacts, facts: Facts) -> None:
    for row in environment["clobbered"]:
        survivor = survivor_of(environment, row, facts)
        # Other wheels are built for one Python, and have scripts and dependencies, so they are pip's to install.
        if all(name.startswith("nvidia-") for name in row["packages"]) and repair.may_change(row["path"]):
            repair.install[survivor] = row["packages"][survivor]
            repair.remove += [name for name in row["packages"] if name != survivor]
            repair.addresses.add("wheel-clobbered")


def _upgrade_cudnn(repair: Repair, consumer: Consumer, host: Host, published: Published) -> None:
    load = consumer.files.get(f"libcudnn.so.{_versions.major(consumer.built_with['cudnn'])}")
    if load is None or consumer.environment is None:
        return
    project = load["package"] or ""
    if load["origin"] != "pip" or not project.startswith("nvidia-cudnn") or not repair.may_change(load["path"]):
        return
    project = project if project not in repair.remove else next(name for name in repair.install if "cudnn" in name)
    wanted = split_requirement(project + cudnn_for_all(consumer, project), "the repair")[1]
    allowed = wanted & combined(cudnn_limits(str(consumer.built_with["cuda"]), host))
    version = max(filter(allowed.allows, published(project)), key=_versions.parse, default=None)
    if version and repair.install.get(project) != version:
        repair.install[project] = version
        repair.addresses.add("cudnn-older-than-build")
        repair.notes += _overridden_pins(consumer.environment, project, version)


def _overridden_pins(environment: EnvironmentFacts, project: str, version: str) -> Iterator[str]:
    for framework in environment["frameworks"]:
        for item in framework["requires"]:
            is_other_pin = re.fullmatch("==[0-9.]+", item["specifier"]) and item["specifier"] != f"=={version}"
            if item["name"] == project and is_other_pin and not item["optional"]:
                yield (
                    f"{project} {version} in {environment['path']} overrides the pin {item['specifier']} of "
                    f"{title_of(framework)}, which accepts a later minor at run time. pip check will say so, and "
                    f"installing {framework['name']} again brings the old one back."
                )


def _extend_library_path(repair: Repair, environment: EnvironmentFacts, facts: Facts, target: Target) -> None:
    scripts = {"venv": "bin/activate", "uv": "bin/activate", "conda": "etc/conda/activate.d/gpufleet-cuda.sh"}
    copies = (
        copy_that_serves(consumer, facts, soname)
        for consumer in frameworks_in(environment)
        for soname, load in consumer.loads.items()
        if load["path"] is None
    )
    folders = list(dict.fromkeys(fixes.folder_of(copy) for copy in copies if copy))
    if folders and environment["kind"] in scripts:
        repair.library_path, repair.script = folders, f"{repair.path}/{scripts[environment['kind']]}"
        repair.addresses.add("library-unreachable")
        repair.notes.append(
            f"The repair of {repair.path} reaches jobs that activate it. One that starts its python directly needs: "
            f"{command_for(fixes.library_path_with(folders), target)}"
        )
