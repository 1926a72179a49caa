"""Fixes as commands to paste. Every word that comes from a host is quoted."""

import json
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from .._settings.settings import Settings
from .fixes import (
    CondaInstall,
    CondaRemove,
    Fix,
    FixStep,
    InstallComponents,
    InstallDriver,
    LibraryPath,
    PipInstall,
    PipUninstall,
    ProjectCommand,
    RemoveRecord,
    Shell,
    SystemPackages,
)


@dataclass(frozen=True)
class PlaybookTarget:
    """How to aim a playbook at this host."""

    host: str
    inventories: Sequence[str] = ()
    prefix: str = Settings.prefix
    system_wide: bool = True

    @property
    def limit(self) -> str:
        return shlex.quote(f"--limit={self.host}")

    def playbook(self, name: str, *options: str, **variables: str) -> str:
        inventories = [word for source in self.inventories for word in ("-i", source)]
        if name != "driver":  # which is always system-wide
            variables = _store_variables(self.prefix, system_wide=self.system_wide) | variables
        assignments = [word for key, value in variables.items() for word in ("-e", _assignment(key, value))]
        command = shlex.join(["ansible-playbook", *inventories, f"gpufleet.cuda.{name}"])
        return " ".join([command, *options, *map(shlex.quote, assignments)])


def _store_variables(prefix: str | None, *, system_wide: bool) -> dict[str, str]:
    variables = {"gpu_prefix": prefix} if prefix and prefix != Settings.prefix else {}
    return variables | ({} if system_wide else {"gpu_system_wide": "false"})


def _assignment(name: str, value: str) -> str:
    """For -e, which splits at spaces and templates what it gets. The value may be a host's text."""
    if re.fullmatch(r"[\w./,=<>!*+-]+", value, re.ASCII):
        return f"{name}={value}"
    text = f"!unsafe {json.dumps(value, ensure_ascii=False)}"
    return f"{{{name}: {text}}}" if name == "gpu_prefix" else f"{{{name}: [{text}]}}"


def command_for(fix: Fix, target: PlaybookTarget) -> str | None:
    return " && ".join(_command(step, target) for step in fix) or None


def _command(step: FixStep, target: PlaybookTarget) -> str:
    match step:
        case PipInstall():
            return _pip_install_in(step.target, step) if step.target else _pip_install(step)
        case PipUninstall():
            return _pip_uninstall(step)
        case CondaInstall() | CondaRemove():
            return shlex.join(conda_words(step))
        case ProjectCommand():
            return shlex.join([*(["env", *step.variables] if step.variables else []), *step.words])
        case RemoveRecord():
            return shlex.join(["rm", "-r", step.folder])
        case LibraryPath():
            return _export(step)
        case InstallComponents():
            variables = {"gpu_components": ",".join(step.requests)}
            variables |= {"gpu_cuda": step.cuda} if step.cuda else {}
            variables |= {"gpu_replace_unmanaged": "true"} if step.take_over else {}
            variables |= {} if step.headers else {"gpu_dev": "false"}
            variables |= _store_variables(step.prefix, system_wide=step.system_wide)
            return target.playbook("gpu", target.limit, **variables)
        case InstallDriver():
            variables = {"gpu_cuda": step.cuda} if step.cuda else {}
            variables |= {"gpu_driver_version": step.version} if step.version else {}
            variables |= {"gpu_driver_containers": "true"} if step.containers else {}
            return target.playbook("driver", target.limit, **variables)
        case SystemPackages():
            return shlex.join(["sudo", "apt-get", "install", *step.packages])
        case Shell():
            return step.command


def conda_words(step: CondaInstall | CondaRemove) -> list[str]:
    if isinstance(step, CondaRemove):
        return [step.program, "remove", "--force", "--prefix", step.environment, *step.packages]
    channels = [word for channel in step.channels for word in ("--channel", channel)]
    return [step.program, "install", "--prefix", step.environment, *channels, *step.packages]


def _pip_uninstall(step: PipUninstall) -> str:
    if step.target and step.pip[0] != "uv":  # pip has no --target for this
        return _remove_by_records(step.target, step.records)
    return shlex.join([*step.pip, *(["--target", step.target] if step.target else []), *step.projects])


def _remove_by_records(folder: str, records: Sequence[str]) -> str:
    files = shlex.join(f"{record}/RECORD" for record in records)
    listed = f"cut -d, -f1 {files} | grep -v -e '^/' -e '^\\.\\./' | xargs -d '\\n' rm -f --"
    return f"(cd {shlex.quote(folder)} && {listed}) && {shlex.join(['rm', '-rf', *records])}"


def _pip_install_in(folder: str, step: PipInstall) -> str:
    """pip would put every dependency there again, and delete folders that other packages share, such as nvidia/."""
    alone = replace(step, with_dependencies=False, pip=tuple(word for word in step.pip if word != "--user"))
    if step.pip[0] == "uv":
        commands = [_pip_install(replace(alone, pip=(*alone.pip, "--target", folder)))]
    else:
        new = f"{folder}/.new"
        commands = [_pip_install(replace(alone, pip=(*alone.pip, "--target", new)))]
        commands += [_remove_by_records(folder, step.records)] if step.records else []
        commands += [shlex.join(["cp", "-rf", f"{new}/.", folder]), shlex.join(["rm", "-r", new])]
    # With the folder on PYTHONPATH, this adds only the dependencies that are missing.
    rest = [_pip_install(replace(step, reinstall=False, upgrade=False))] if step.with_dependencies else []
    return " && ".join(commands + rest)


def _pip_install(step: PipInstall) -> str:
    options = {
        "--no-deps": not step.with_dependencies,
        "--force-reinstall": step.reinstall,
        "--upgrade": step.upgrade,
        "--no-build-isolation": step.from_source,
        "--no-cache-dir": step.from_source,  # pip's cache holds the incompatible wheel
        "--no-binary=:all:": step.from_source and not step.editable,
    }
    words = [*(["env", *step.variables] if step.variables else []), *step.pip]
    words += [option for option, is_on in options.items() if is_on]
    words += ["--index-url", step.index] if step.index else []
    words += ["--editable"] if step.editable else []
    return shlex.join([*words, *step.requirements])


def _export(step: LibraryPath) -> str:
    if not step.folders:
        return "unset LD_LIBRARY_PATH"
    others = '"${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"' if step.keeps_others else ""
    return f"export LD_LIBRARY_PATH={shlex.quote(':'.join(step.folders))}{others}"
