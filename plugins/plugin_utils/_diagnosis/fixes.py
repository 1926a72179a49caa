"""Commands to paste. Every word that comes from a host is quoted."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ...module_utils import _versions
from .consumers import Consumer, Row


@dataclass(frozen=True)
class Target:
    """How to aim a playbook at this host."""

    host: str
    inventories: Sequence[str] = ()

    @property
    def limit(self) -> str:
        return shlex.quote(f"--limit={self.host}")

    def playbook(self, name: str, *options: str, **variables: str) -> str:
        inventories = [word for source in self.inventories for word in ("-i", source)]
        assignments = [word for key, value in variables.items() for word in ("-e", _assignment(key, value))]
        command = shlex.join(["ansible-playbook", *inventories, f"gpufleet.cuda.{name}"])
        return " ".join([command, *options, *map(shlex.quote, assignments)])

    def install(self, requests: Iterable[str], cuda: str | None = None, *, take_over: bool = False) -> str:
        variables = {"gpu_components": ",".join(dict.fromkeys(requests))}
        variables |= {"gpu_cuda": cuda} if cuda else {}
        variables |= {"gpu_replace_unmanaged": "true"} if take_over else {}
        return self.playbook("gpu", self.limit, **variables)


def _assignment(name: str, value: str) -> str:
    """For -e, which splits at spaces and templates what it gets. The value may be a host's text."""
    if re.fullmatch(r"[\w./,=<>!*+-]+", value, re.ASCII):
        return f"{name}={value}"
    return f"{{{name}: [!unsafe {json.dumps(value)}]}}"


def pip(environment: Row, verb: str, *arguments: str) -> str:
    is_uv = environment["pip"][0] == "uv"
    options = ["--python", environment["python"] or environment["path"]] if is_uv else []
    options += ["--yes"] if verb == "uninstall" and not is_uv else []
    options += ["--user"] if verb == "install" and environment["kind"] == "user" else []
    return shlex.join([*environment["pip"], verb, *options, *arguments])


def library_path_with(folders: Iterable[str]) -> str:
    first = shlex.quote(":".join(dict.fromkeys(folders)))
    return f'export LD_LIBRARY_PATH={first}"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"'


def library_path_without(consumer: Consumer, folders: Iterable[str | None]) -> str:
    harmful = set(folders)
    rest = [entry["path"] for entry in consumer.library_path if entry["path"] not in harmful]
    return f"export LD_LIBRARY_PATH={shlex.quote(':'.join(rest))}" if rest else "unset LD_LIBRARY_PATH"


def replace(target: Target, consumer: Consumer, load: Row, component: str, constraint: str) -> str:
    """Put a version that meets `constraint`, such as `==9.3`, where this copy is, with the tool that owns it."""
    environment, package = consumer.environment, load["package"]
    if environment and load["origin"] == "pip" and package and package.startswith("nvidia"):
        is_prefix = re.fullmatch(r"==[0-9]+(\.[0-9]+){0,2}", constraint)
        return pip(environment, "install", "--no-deps", package + constraint + (".*" if is_prefix else ""))
    if environment and load["origin"] == "conda" and package:
        return shlex.join(
            ["conda", "install", "--prefix", environment["path"], package + constraint.replace("==", "=")]
        )
    cuda = _versions.major(consumer.built_with["cuda"]) or None
    return target.install([component + constraint], cuda, take_over=load["origin"] != "store")


def folder_of(row: Row) -> str:
    return str(os.path.dirname(row["path"]))


def forget_stub(stub: str) -> str:
    """The stub is shipped as libcuda.so alone, so the versioned name is a link that someone or ldconfig made."""
    unlist = "grep -l '/stubs/*$' /etc/ld.so.conf.d/*.conf | xargs -r sudo sed --in-place=.bak '\\,/stubs/*$,d'"
    return f"{unlist} && {shlex.join(['sudo', 'rm', stub])} && sudo ldconfig"
