"""The hosts to check against: this machine, described ones, or those of a report. Alike hosts form one kind."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...module_utils import _versions
from ...module_utils._discovery.consumers import library_path
from ...module_utils._discovery.shell import ShellEnvironment
from ...module_utils._errors import GpuFleetError
from ...module_utils._facts.gather import gather
from ...module_utils._model.facts import DriverFacts, Facts, blank_facts
from ...module_utils._nvidia.families import FAMILIES
from ...module_utils._steps.wiring import PREFIX_OPTION
from ...module_utils._store.store import Store
from .._diagnosis.diagnose import diagnose
from .._findings.finding import OF_EVERY_GPU_JOB
from .._knowledge.tables import framework_rules, table
from .._report.schema import SCHEMA
from .verdicts import HostKind, Problem

_CURRENT_GLIBC = "2.39"  # of a described machine


@dataclass(frozen=True)
class Hosts:
    kinds: list[HostKind]
    not_judged: Mapping[str, str]  # by host, the reason
    are_named: bool = False  # whether the names are an inventory's


def this_machine() -> Hosts:
    facts = gather(Store(str(PREFIX_OPTION["default"])), framework_rules(), [], [], discover=False)
    facts["system"]["library_path"] = library_path(ShellEnvironment(dict(os.environ)))
    problems = [Problem.of(finding) for finding in diagnose(facts) if finding.id in OF_EVERY_GPU_JOB]
    return Hosts([HostKind(["this machine"], _shared_facts(facts), problems)], {})


def described(gpus: Sequence[str], driver: str | None) -> Hosts:
    """A current Linux with a compiler, and with nothing of NVIDIA's but the driver."""
    if driver is not None and not re.fullmatch(r"[rR]?[0-9]{3}(\.[0-9]+){0,2}", driver.strip()):
        raise GpuFleetError(f"--driver {driver!r} is not a driver's version. Write it as 550.127.05, or as 550.")
    kinds = []
    for name, capability in dict.fromkeys(map(_gpu_named, gpus)) or [("GPU", None)]:
        architecture = "aarch64" if name in table("gpus")["on_arm"] else "x86_64"
        facts = blank_facts({"id": None, "version": None, "architecture": architecture, "glibc": _CURRENT_GLIBC})
        facts["gpus"] = [{"pci": "", "name": name, "compute_capability": capability, "memory_mib": None}]
        facts["tools"]["gcc"] = "13"
        facts["driver"] = _driver(driver.strip().lstrip("rR")) if driver else None
        kinds.append(HostKind([name], facts))
    return Hosts(kinds, {})


def _gpu_named(text: str) -> tuple[str, str | None]:
    """Takes a model as people and nvidia-smi write it, such as a100 or NVIDIA A100-SXM4-80GB, or a capability."""
    number = re.fullmatch(r"([0-9]{1,2})\.([0-9])|(?:sm|compute)_?([0-9]{1,2})([0-9])[af]?", text.strip().lower())
    if number:
        capability = ".".join(filter(None, number.groups()))
        if number[1] and capability in {*table("gpus")["cuda_of_branch"].values()} - {*table("gpus")["capabilities"]}:
            raise GpuFleetError(
                f"--gpu {text!r} is a version of CUDA. Give the GPU's model, or write its compute capability as sm_80."
            )
        return f"GPU of capability {capability}", capability
    words = _words(text)
    models = [(model, capability) for capability, names in table("gpus")["capabilities"].items() for model in names]
    # People leave out the brand, and the rest still tells the model.
    matches = [
        (name, it) for name, it in models if _words(re.sub(r"^(GeForce )?([RG]TX )?(?=A?\d)", "", name)) in words
    ]
    if not matches:
        raise GpuFleetError(
            f"--gpu {text!r} is no model that is known. Give one such as A100 or RTX 4090, or a compute capability "
            "such as 8.0, which `nvidia-smi --query-gpu=compute_cap --format=csv` prints."
        )
    if len({capability for _, capability in matches}) > 1:
        raise GpuFleetError(f"--gpu {text!r} names several models. Give each its own --gpu.")
    return max(matches, key=lambda match: len(match[0]))


def _words(name: str) -> str:
    joints = r"(?<=[rg]tx)(?=[a0-9])|(?<=[0-9]x)(?=[a-z])|(?<=[0-9])(?=(?:ti|ada|super|d|nvl|pcie|sxm[0-9]?|x[0-9]+)\b)"
    spaced = re.sub(joints, " ", name.lower())
    return f" {' '.join(re.findall('[a-z0-9]+', spaced))} "


def fleet(path: Path) -> Hosts:
    """A host that the report's run did not reach is judged as it was last seen."""
    file = path / "report.json" if path.is_dir() else path
    advice = "Give the report.json that the playbook gpufleet.cuda.audit writes."
    try:
        report = json.loads(file.read_bytes())
    except OSError as error:
        raise GpuFleetError(f"--fleet cannot read {file}: {error.strerror}. {advice}") from error
    except (ValueError, RecursionError) as error:
        raise GpuFleetError(f"{file} is not valid JSON: {error}. {advice}") from error
    if not (isinstance(report, dict) and "schema" in report and "hosts" in report):
        raise GpuFleetError(f"{file} is not a report of gpufleet. {advice}")
    if report["schema"] != SCHEMA:
        raise GpuFleetError(f"{file} has schema {report['schema']}, and this release reads {SCHEMA}. Upgrade gpufleet.")
    try:
        hosts = _kinds_of({**report.get("left_out", {}), **report["hosts"]})
    except (KeyError, TypeError, AttributeError) as error:
        raise GpuFleetError(f"{file} is damaged: a host's facts are incomplete ({error!r}). {advice}") from error
    if not hosts.kinds:
        raise GpuFleetError(f"{file} has the facts of no host with a GPU. Run the audit on the GPU hosts.")
    return hosts


def _kinds_of(entries: Mapping[str, Any]) -> Hosts:
    kinds: dict[str, HostKind] = {}
    not_judged = {}
    for name, entry in sorted(entries.items()):
        facts: Any = entry.get("facts") or (entry.get("last_known") or {}).get("facts")
        shared = _shared_facts(facts) if facts else None
        if shared is None or not shared["gpus"]:
            not_judged[name] = "no GPU" if shared else "never reached"
            continue
        others = {it["path"] for it in (*facts["environments"], *facts.get("binaries", ()))}
        problems = [
            Problem(it["id"], it["severity"], it["message"], tuple(it["evidence"]))
            for it in entry["findings"]
            if it["id"] in OF_EVERY_GPU_JOB and it["subject"] not in others
        ]
        kinds.setdefault(repr((shared, problems)), HostKind([], shared, problems)).hosts.append(name)
    return Hosts(list(kinds.values()), not_judged, are_named=True)


def _shared_facts(host: Mapping[str, Any]) -> Facts:
    """Leaves out the host's environments, and what tells it from the next host. Any release may have stored `host`."""
    system, driver, trace = host["os"], host["driver"], host.get("system", {})
    facts = blank_facts({"id": None, "version": None, "architecture": system["architecture"], "glibc": system["glibc"]})
    set_aside = {it["pci"] for it in (host.get("machine") or {}).get("devices", ()) if it.get("set_aside")}
    facts["gpus"] = [
        {"pci": "", "name": str(gpu["name"]), "compute_capability": gpu["compute_capability"], "memory_mib": None}
        for gpu in host["gpus"]
        if gpu.get("pci") not in set_aside
    ]
    facts["driver"] = _driver(str(driver["version"]), driver.get("max_cuda")) if driver else None
    facts["tools"]["gcc"] = host.get("tools", {"gcc": "13"})["gcc"]
    facts["toolkits"] = _rows(host["toolkits"], "path version nvcc headers default", linked=True, by_path_alone=False)
    facts["xla_roots"] = list(host.get("xla_roots", [it["path"] for it in facts["toolkits"] if it["nvcc"]]))
    searched = _rows(trace.get("library_path", []), "path", set_in=None, driver_stub=None)
    folders = {entry["path"].rstrip("/") for entry in searched}
    facts["libraries"] = [
        row
        for row in _rows(host["libraries"], "component version soname path origin cuda package on_loader_path headers")
        if row["component"] in FAMILIES  # a later release may know more
        if row["origin"] not in ("pip", "conda") or row["on_loader_path"] or os.path.dirname(row["path"]) in folders
    ]
    loads = {name: it for name, it in trace.get("loads", {}).items() if name == "libcuda.so.1" or not it["path"]}
    facts["system"] = {"library_path": searched, "loads": loads, "faults": []}
    return facts


def _rows(rows: Iterable[Any], keys: str, **defaults: object) -> list[Any]:
    """A row that lacks one of the keys raises KeyError here, where it can be explained."""
    return [{**defaults, **row, **{key: row[key] for key in keys.split()}} for row in rows]


def _driver(version: str, max_cuda: str | None = None) -> DriverFacts:
    max_cuda = max_cuda or table("gpus")["cuda_of_branch"].get(_versions.major(version))
    return {"version": version, "max_cuda": max_cuda, "library_version": version, "smi_error": None}
