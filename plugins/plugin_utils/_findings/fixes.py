"""A fix is data: steps in order. commands.py prints them, and a repair carries them out."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, cast, get_args

from ...module_utils import _versions
from ...module_utils._model.environment import EnvironmentFacts, Installer
from ...module_utils._model.facts import Facts, Library
from ...module_utils._model.trace import Load
from ...module_utils._system.files import is_within
from .._model.consumers import Consumer, homes_of
from .._settings.settings import Settings


@dataclass(frozen=True)
class PipInstall:
    environment: str
    pip: tuple[str, ...]  # the command, including its verb and the options that select the environment
    requirements: tuple[str, ...]
    with_dependencies: bool = False
    reinstall: bool = False
    upgrade: bool = False
    index: str | None = None  # for builds that are only on the project's own index
    from_source: bool = False  # compiled here, against the framework that is installed
    editable: bool = False  # the requirement is a folder
    variables: tuple[str, ...] = ()  # NAME=value, for the build
    target: str | None = None  # the folder on PYTHONPATH in which the packages lie
    records: tuple[str, ...] = ()  # their .dist-info folders there, which pip would leave behind


@dataclass(frozen=True)
class PipUninstall:
    environment: str
    pip: tuple[str, ...]
    projects: tuple[str, ...]
    target: str | None = None  # these two are as in PipInstall
    records: tuple[str, ...] = ()


@dataclass(frozen=True)
class CondaInstall:
    environment: str
    packages: tuple[str, ...]
    channels: tuple[str, ...] = ()
    program: str = "conda"  # or mamba, or micromamba


@dataclass(frozen=True)
class CondaRemove:
    """Removes only these packages, and not those that depend on them."""

    environment: str
    packages: tuple[str, ...]
    program: str = "conda"


@dataclass(frozen=True)
class ProjectCommand:
    """Changes the file, the lock or the environment of a uv, Poetry or pixi project."""

    environment: str
    words: tuple[str, ...]
    variables: tuple[str, ...] = ()  # NAME=value


@dataclass(frozen=True)
class RemoveRecord:
    """Removes the metadata of a package whose files have been overwritten."""

    folder: str


@dataclass(frozen=True)
class LibraryPath:
    """Sets LD_LIBRARY_PATH for one workload. The folders go in front of its entries, or replace them."""

    folders: tuple[str, ...]
    keeps_others: bool = True
    without: tuple[str, ...] = ()  # the entries that this step removes


@dataclass(frozen=True)
class InstallComponents:
    """A run of gpu.yml."""

    requests: tuple[str, ...]
    cuda: str | None = None
    take_over: bool = False
    headers: bool = True
    prefix: str | None = None  # of the store, if that is not the usual one
    system_wide: bool = True


@dataclass(frozen=True)
class InstallDriver:
    """A run of driver.yml."""

    cuda: str | None = None
    containers: bool = False
    version: str | None = None  # or a branch


@dataclass(frozen=True)
class SystemPackages:
    packages: tuple[str, ...]


@dataclass(frozen=True)
class Shell:
    """Any other command. The caller must quote every word that comes from a host."""

    command: str
    sets_variables: bool = False  # if so, it affects only the shell that it is pasted into


FixStep = (
    PipInstall
    | PipUninstall
    | CondaInstall
    | CondaRemove
    | ProjectCommand
    | RemoveRecord
    | LibraryPath
    | InstallComponents
    | InstallDriver
    | SystemPackages
    | Shell
)
Fix = tuple[FixStep, ...]  # empty where there is none
_KINDS = {kind.__name__: kind for kind in get_args(FixStep)}  # the report uses these names; do not rename


def fix_as_data(fix: Fix) -> list[dict[str, Any]]:
    """For `fix_steps` in the report."""

    def as_data(step: FixStep) -> dict[str, Any]:
        values = {key: list(it) if isinstance(it, tuple) else it for key, it in asdict(step).items()}
        return {"kind": type(step).__name__, **values}

    return list(map(as_data, fix))


def fix_from_data(steps: Sequence[Mapping[str, Any]]) -> Fix:
    def step_from(data: Mapping[str, Any]) -> FixStep:
        values = {key: tuple(it) if isinstance(it, list) else it for key, it in data.items() if key != "kind"}
        return cast("FixStep", _KINDS[data["kind"]](**values))

    return tuple(map(step_from, steps))


def shell(*words: str) -> Fix:
    return (Shell(shlex.join(words)),)


def install(requests: Iterable[str], cuda: str | None = None, *, take_over: bool = False) -> Fix:
    return (InstallComponents(tuple(dict.fromkeys(requests)), cuda, take_over),)


def install_toolkit(facts: Facts, cuda: str | None) -> Fix:
    return install(["toolkit"], cuda) + shell(".", f"{facts['store']['prefix']}/current/env.sh")


def into_store(fix: Fix, prefix: str, *, system_wide: bool) -> Fix:
    """Aims a fix at this store. One that is not system-wide conflicts with nothing, but needs env.sh sourced."""
    if not any(isinstance(step, InstallComponents) for step in fix):
        return fix
    steps: list[FixStep] = []
    for step in fix:
        if isinstance(step, InstallComponents):
            aimed = replace(step, prefix=None if prefix == Settings.prefix else prefix)
            steps.append(aimed if system_wide else replace(aimed, system_wide=False, take_over=False, headers=True))
        else:
            steps.append(step)
    return tuple(dict.fromkeys([*steps, *(() if system_wide else shell(".", f"{prefix}/current/env.sh"))]))


def needs_root(fix: Fix) -> bool:
    return any(
        isinstance(step, InstallDriver | SystemPackages)
        or (isinstance(step, InstallComponents) and step.system_wide)
        or (isinstance(step, PipInstall | PipUninstall) and step.pip[0] == "sudo")
        or (isinstance(step, Shell) and "sudo " in step.command)
        for step in fix
    )


def is_aimed_at(fix: Fix, environment: EnvironmentFacts) -> bool:
    """False if the fix is for another Python in the same prefix."""
    commands = pip_command(environment, "install"), pip_command(environment, "uninstall")
    steps = [step for step in fix if isinstance(step, PipInstall | PipUninstall)]
    return all(step.pip in commands for step in steps if step.environment == environment["path"])


def pip_install(environment: EnvironmentFacts, *requirements: str, **options: Any) -> Fix:
    return (PipInstall(environment["path"], pip_command(environment, "install"), requirements, **options),)


def pip_uninstall(environment: EnvironmentFacts, *projects: str) -> Fix:
    return (PipUninstall(environment["path"], pip_command(environment, "uninstall"), projects),) if projects else ()


def pip_command(environment: Installer, verb: str) -> tuple[str, ...]:
    is_uv = environment["pip"][0] == "uv"
    options = ["--python", environment["python"] or environment["path"]] if is_uv else []
    options += ["--yes"] if verb == "uninstall" and not is_uv else []
    options += ["--user"] if verb == "install" and environment["kind"] == "user" else []
    # pip refuses a Python that the distribution manages, even with --user. The packages at fault got there this way.
    options += ["--break-system-packages"] if environment["externally_managed"] else []
    return (*(["sudo"] if environment["kind"] == "system" else []), *environment["pip"], verb, *options)


def library_path_with(folders: Iterable[str]) -> Fix:
    return (LibraryPath(tuple(dict.fromkeys(folders))),)


def library_path_without(consumer: Consumer, folders: Iterable[str | None]) -> Fix:
    harmful = tuple(filter(None, folders))
    rest = tuple(entry["path"] for entry in consumer.library_path if entry["path"] not in harmful)
    return (LibraryPath(rest, keeps_others=False, without=harmful),)


def replace_copy(consumer: Consumer, copy: Load | Library, component: str, constraint: str) -> Fix:
    """Put a version that meets `constraint`, such as `==9.3`, where this copy is, with the tool that owns it."""
    environment, package = consumer.environment, copy["package"]
    if environment and copy["origin"] == "pip" and package and package.startswith("nvidia"):
        is_prefix = re.fullmatch(r"==[0-9]+(\.[0-9]+){0,2}", constraint)
        return pip_install(environment, package + constraint + (".*" if is_prefix else ""))
    if environment and copy["origin"] == "conda" and package:
        return (CondaInstall(environment["path"], (package + constraint.replace("==", "="),)),)
    if environment and any(is_within(copy["path"], home) for home in homes_of(environment)):
        return ()  # this copy is loaded before any on the system, so installing one there would not help
    cuda = _versions.major(consumer.built_with["cuda"]) or None
    return install([component + constraint], cuda, take_over=copy["origin"] != "store")


def folder_of(copy: Load | Library) -> str:
    return os.path.dirname(copy["path"])


def forget_stub(stub: str) -> Fix:
    """The stub is shipped as libcuda.so alone, so the versioned name is a link that someone or ldconfig made."""
    unlist = "grep -l '/stubs/*$' /etc/ld.so.conf.d/*.conf | xargs -r sudo sed --in-place=.bak '\\,/stubs/*$,d'"
    return (Shell(unlist), *shell("sudo", "rm", stub), *shell("sudo", "ldconfig"))


def system_install(facts: Facts, *, apt: Sequence[str], rpm: Sequence[str]) -> Fix:
    """Empty where the package manager is none that we know, or has no such packages."""
    manager = facts["package_manager"]
    if manager == "apt":
        return (SystemPackages(tuple(apt)),) if apt else ()
    return shell("sudo", manager, "install", *rpm) if manager and rpm else ()


def followed_by(first: Fix, rest: Fix) -> Fix:
    """Joins two fixes. Empty if the first is, since the later steps depend on it."""
    return first + rest if first else ()
