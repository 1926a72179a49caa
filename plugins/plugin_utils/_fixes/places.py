"""Aims pip's steps at the folder in which each package lies. A new copy in the environment would be hidden."""

from collections.abc import Iterator
from dataclasses import replace

from packaging.utils import canonicalize_name

from ...module_utils._model.environment import EnvironmentFacts, OtherSite
from ...module_utils._nvidia.names import is_nvidia_wheel
from .._findings.fixes import Fix, FixStep, PipInstall, PipUninstall, pip_command
from .requirements import name_of


def site_for(package: str, environment: EnvironmentFacts) -> OtherSite | None:
    """None for the environment's own folder. A new wheel of NVIDIA's goes beside the frameworks, which look there."""
    name, others = canonicalize_name(package), environment["other_sites"]
    found = next((site for site in others if name in site["records"]), None)
    if found or not is_nvidia_wheel(name) or any(it["name"] == name for it in environment["packages"]):
        return found
    frameworks = {it["package"] for it in environment["frameworks"]}
    return next((site for site in others if frameworks and frameworks <= site["records"].keys()), None)


def where_they_lie(fix: Fix, environment: EnvironmentFacts) -> Fix:
    return tuple(its for step in fix for its in _aimed(step, environment)) if environment["other_sites"] else fix


def _aimed(step: FixStep, environment: EnvironmentFacts) -> Iterator[FixStep]:
    if not isinstance(step, PipInstall | PipUninstall) or step.target or step.environment != environment["path"]:
        yield step
        return
    words = step.requirements if isinstance(step, PipInstall) else step.projects
    for site in [None, *environment["other_sites"]]:
        its = tuple(word for word in words if site_for(name_of(word), environment) == site)
        part = replace(step, requirements=its) if isinstance(step, PipInstall) else replace(step, projects=its)
        if its and site is None:
            yield part
        elif its and site and site["parent"]:
            verb = "install" if isinstance(step, PipInstall) else "uninstall"
            yield replace(part, environment=site["parent"]["path"], pip=pip_command(site["parent"], verb))
        elif its and site:
            records = (site["records"].get(canonicalize_name(name_of(word))) for word in its)
            yield replace(part, target=site["folder"], records=tuple(filter(None, records)))
