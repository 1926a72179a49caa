"""Judges an image for kinds of host: the discovery looks inside it, with the driver that each host would add."""

from __future__ import annotations

import dataclasses
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...module_utils._discovery.environments import environments_in, prefix_of
from ...module_utils._discovery.search import notes_on, search_usual_places
from ...module_utils._errors import GpuFleetError
from ...module_utils._facts.gather import gather
from ...module_utils._model.environment import NamedPath
from ...module_utils._model.facts import Facts
from ...module_utils._nvidia.names import is_cuda_library
from ...module_utils._steps.wiring import PREFIX_OPTION
from ...module_utils._store.store import Store
from ...module_utils._system.files import is_within, read_bytes
from .._diagnosis.diagnose import diagnose
from .._diagnosis.driver.security import SECURITY_FINDINGS
from .._findings.finding import ERROR, OF_EVERY_GPU_JOB, Finding
from .._knowledge.tables import framework_rules
from .._model.gpu_packages import packages_in
from .container_runtime import add_driver, architecture_inside, libraries_inside, refusals
from .images import UnpackedImage
from .root import Root
from .stand_ins import Layer, StandInView
from .verdicts import NOT_INSTALLABLE, HostKind, Problem, Verdict

_OF_THE_HOSTS_FILES = ("stub-driver", "compat-misused")  # a container does not see those


class ImageCheck:
    def __init__(self, image: UnpackedImage, variables: Mapping[str, str], scratch: Path) -> None:
        self._folder, self._scratch = image.folder, scratch
        self._variables = {"HOME": "/root", **image.variables, **variables}
        root = Root(image.folder)
        architecture = root.call(architecture_inside, {}, "", None)
        if architecture is None:
            raise GpuFleetError("The image has no shell and no dynamic loader, so nothing in it loads a library.")
        self._architecture = architecture
        self._libraries = root.call(libraries_inside, {}, architecture, None)
        self._environments, self._programs, self.notes = root.call(
            lambda: _subjects(image.command), self._variables, architecture, self._libraries.glibc
        )
        self._seen: dict[tuple[object, ...], Facts] = {}

    def verdicts(self, kinds: Sequence[HostKind]) -> list[Verdict]:
        return [self._judge(kind) for kind in kinds]

    def _judge(self, kind: HostKind) -> Verdict:
        host = kind.facts
        kind = dataclasses.replace(kind, problems=[it for it in kind.problems if it.id not in _OF_THE_HOSTS_FILES])
        if host["os"]["architecture"] != self._architecture:
            message = f"the image is for {self._architecture}, and this host is {host['os']['architecture']}"
            return Verdict(kind, [Problem(NOT_INSTALLABLE, ERROR, message)])
        facts: Facts = {**self._inside(host), "machine": None, "driver": host["driver"], "gpus": host["gpus"]}
        problems = [Problem.of(finding) for finding in diagnose(facts) if _concerns_its_jobs(finding, facts)]
        packages = [package for environment in facts["environments"] for package in packages_in(environment)]
        versions = {it.name: it.version for it in packages if it.framework or not it.parts[0]["is_brought"]}
        versions.update({program["path"]: "" for program in facts["binaries"]})
        not_judged = {item["path"]: item["cause"] for item in facts["uninspected"]}
        return Verdict(kind, [*refusals(self._variables, host), *problems], versions, not_judged)

    def _inside(self, host: Facts) -> Facts:
        key = (bool(host["gpus"]), host["driver"] and host["driver"]["version"])
        if key not in self._seen:
            layer, rules = Layer(Path(tempfile.mkdtemp(dir=self._scratch)), self._architecture), framework_rules()
            add_driver(layer, self._libraries, host)
            environments, programs = self._named(self._environments), self._named(self._programs)

            def look() -> Facts:
                store = Store(str(PREFIX_OPTION["default"]))
                return gather(store, rules, environments, programs, discover=False, view=StandInView())

            root = Root(layer.folder, self._folder)
            facts = root.call(look, self._variables, self._architecture, self._libraries.glibc)
            facts["environments"] = [it for it in facts["environments"] if it["gpu_packages"] or it["packages"]]
            facts["binaries"] = [it for it in facts["binaries"] if it["ggml_backends"] or _uses_cuda(it["loads"])]
            facts["unreadable_records"] = []  # rpm's database is read by running rpm
            self._seen[key] = facts
        return self._seen[key]

    def _named(self, paths: Sequence[str]) -> list[NamedPath]:
        return [{"path": path, "env": self._variables} for path in paths]


def _subjects(command: Sequence[str]) -> tuple[list[str], list[str], list[str]]:
    """The image's environments, the programs in its command, and notes on where the search stopped."""
    found, search = search_usual_places().result()
    on_path = [prefix_of(f"{folder}/python3") for folder in os.environ["PATH"].split(":") if folder.endswith("/bin")]
    tops = [f"/{name}{inner}" for name in os.listdir("/") for inner in ("", "/.venv", "/venv")]
    prefixes = [*on_path, *found, *(top for top in tops if os.path.exists(f"{top}/pyvenv.cfg")), "/usr"]
    distinct = {os.path.realpath(prefix): prefix for prefix in reversed(prefixes) if environments_in(prefix)}
    # Debian's /usr/local is part of the system's Python, unless it has a Python of its own.
    environments = [it for it in dict.fromkeys(prefixes) if it in distinct.values() and _has_python(it)]
    programs = [
        os.path.abspath(path) for path in map(shutil.which, command) if path and read_bytes(path, 4) == b"\x7fELF"
    ]
    return environments, list(dict.fromkeys(programs)), list(notes_on(search))


def _has_python(prefix: str) -> bool:
    return os.path.realpath(prefix) != "/" and (prefix != "/usr/local" or os.path.exists("/usr/local/bin/python3"))


def _uses_cuda(loads: Mapping[str, object]) -> bool:
    return any(is_cuda_library(soname) and soname != "libcuda.so.1" for soname in loads)


def _concerns_its_jobs(finding: Finding, facts: Facts) -> bool:
    """As in the doctor. In a base image, which has no environment yet, its own libraries are what there is to judge."""
    places = [it["path"] for it in facts["environments"] if it["path"] != "/usr"]
    places += [site for it in facts["environments"] for site in it["sites"]]
    subjects = [it["path"] for it in facts["environments"]] + [it["path"] for it in facts["binaries"]]
    if not subjects:
        return finding.id not in SECURITY_FINDINGS
    is_theirs = finding.subject in subjects or any(is_within(finding.subject, place) for place in places)
    return (
        is_theirs or finding.id in OF_EVERY_GPU_JOB or (finding.id == "headers-missing" and finding.severity == ERROR)
    )
