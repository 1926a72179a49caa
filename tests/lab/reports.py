"""Reports of imagined fleets, made by the real diagnosis."""

from dataclasses import asdict
from datetime import date, timedelta

from ansible_collections.gpufleet.cuda.plugins.module_utils._model.check import Check
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._findings.commands import PlaybookTarget
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._jobs.result import (
    add_diagnosis,
    blank_result,
    record_failure,
)
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._report.memory import Memory
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._report.model import Inventory, build_report, not_attempted

from .facts import environment, library, load, toolkit, with_gpu

_STORE = "/opt/gpufleet/generations/3/lib64"


def server(
    cudnn="9.3.0", nccl="2.22.3", driver="550.127.05", gpu=("NVIDIA H100", "9.0"), venv="/srv/train", wheel=None
):
    versions = {"cudnn": cudnn, "nccl": nccl, "cublas": "12.6.4"}
    libraries = [library(name, version, origin="store") for name, version in versions.items()]
    libraries = [{**row, "path": f"{_STORE}/{row['soname']}"} for row in libraries]
    loads = {row["soname"]: load(row["path"], row["version"]) for row in libraries}
    its = dict(loads)
    if wheel:
        path = f"{venv}/lib/python3.11/site-packages/nvidia/cudnn/lib/libcudnn.so.9"
        its["libcudnn.so.9"] = {**load(path, wheel, "runpath", "pip"), "package": "nvidia-cudnn-cu12"}
        libraries.append(
            {**library("cudnn", wheel, origin="pip", path=path, on_loader_path=False), "package": "nvidia-cudnn-cu12"}
        )
    facts = with_gpu(gpu[1], driver, libraries=libraries, toolkits=[toolkit("12.6")])
    facts["gpus"] = [{**facts["gpus"][0], "name": gpu[0]}] * 8
    facts["os"].update(id="ubuntu", version="20.04")
    facts["system"]["loads"] = loads
    facts["environments"] = [environment("tensorflow", "2.18.0", "12.5", "9.3.0", its, venv)]
    return {"ansible_facts": {"gpufleet": facts}}


def run_id(day):
    """Day 1 is the first of December 2026."""
    return f"{date(2026, 11, 30) + timedelta(day):%Y%m%d}T101500Z-3f9a1c"


def time_on(day):
    return f"{date(2026, 11, 30) + timedelta(day)}T10:15:00Z"


def check(name, status, detail="It said so.", **others):
    return asdict(Check(name, status, detail, **others))


def verified(step, *checks):
    """A host's result of verify.yml."""
    failure = {"failed": True, "msg": "A check failed."} if any(it["status"] == "failed" for it in checks) else {}
    return conclude("verify", [{**step, "checks": list(checks), **failure}], PlaybookTarget("gpu"))


def conclude(job, steps, target):
    """A host's result, from what its steps returned."""
    result = blank_result(job)
    for step in steps:
        result.update({key: step[key] for key in ("request", "plan", "changes", "checks", "notes") if key in step})
        result["facts"] = step.get("ansible_facts", {}).get("gpufleet", result["facts"])
        if step.get("changed"):
            result.update(changed=True, outcome="changed")
        if "failed" in step or "unreachable" in step:
            record_failure(result, step.get("msg", "The task failed."), is_unreachable="unreachable" in step)
    add_diagnosis(result, target)
    return result


def results_of(steps, job="audit"):
    return {name: conclude(job, [step], PlaybookTarget(name, ["hosts.ini"])) for name, step in steps.items()}


def report_of(steps, groups=None, *, day=25, memory=None):
    """The run is added to `memory`."""
    inventory = Inventory(groups or {"gpu": list(steps)}, ["hosts.ini"])
    return build_report(run_id(day), results_of(steps), inventory, check_mode=False, memory=memory)


def after_three_weeks():
    """The fleet of 48, audited daily, while its faults come and go."""
    memory, (today, groups) = Memory(), fleet(48)
    for day in range(5, 25):
        mended = {"train02": today["train01"], "train03": today["train01" if day < 19 else "train03"]}
        mended["infer40"] = today["infer40" if day in (8, 9, 24) else "infer41"]
        older = server(nccl="2.20.5", driver="595.71.05")
        behind = {f"train{number}": older for number in range(10, 10 + max(0, 14 - day) // 2)}
        report_of({**today, **mended, **behind}, groups, day=day, memory=memory)
    return report_of(today, groups, memory=memory)


def fleet(count):
    """Mostly alike, with a shadowed cuDNN, another NCCL and a host that is down in every 48."""
    steps, groups = {}, {"training": [], "inference": []}
    for number in range(1, count + 1):
        group = "training" if number <= count * 2 // 3 else "inference"
        name = f"{group[:5]}{number:0{len(str(count))}}"
        usual = (
            {"driver": "595.71.05"}
            if group == "training"
            else {"gpu": ("NVIDIA L4", "8.9"), "driver": "580.178.04", "venv": "/srv/serve"}
        )
        odd = {2: {"wheel": "9.1.0"}, 3: {"nccl": "2.18.3"}}.get(number % 48, {})
        down = {"unreachable": True, "msg": f"ssh: connect to host {name} port 22: No route to host"}
        steps[name] = down if number % 48 == 40 else server(**usual, **odd)
        groups[group].append(name)
    return steps, groups


def job_result(outcome, action="install", version="9.3.0", job="install", step=None, **others):
    """A host's result of a job that meant to change its cuDNN."""
    result = conclude(job, [step or server(cudnn=version)], PlaybookTarget("gpu"))
    plan = [{"component": "cudnn", "version": version, "cuda": "12", "source": "tarball", "action": action, "why": ""}]
    result.update(outcome=outcome, plan=plan, changed=True, changes=[f"{action} cudnn {version}", "switch"])
    if outcome in ("failed", "taken-back"):
        result.update(status="error", error="It does not load.")
    return {**result, **others}


def random_run(random):
    """The results and the groups of 2 to 30 hosts, and whether it was in check mode."""
    check_mode, results, groups = random.random() < 0.3, {}, {"a": [], "b": [], "c": []}
    outcomes = ["would-change"] if check_mode else ["changed", "changed", "taken-back", "failed"]
    for name in (f"gpu{number:02}" for number in range(random.randint(2, 30))):
        oddities = [{"nccl": "2.18.3"}, {"wheel": "9.1.0"}, {"driver": "550.90.07"}, {"cudnn": "9.10.2"}]
        step = server(**random.choice([*oddities, {}, {}, {}, {}]))
        action, version = random.choice(["install", "remove"]), random.choice(["9.1.0", "9.3.0"])
        results[name] = random.choice(
            [
                *[job_result(random.choice(outcomes), action, version, step=step)] * 3,
                *[conclude("install", [step], PlaybookTarget(name))] * 5,
                conclude("install", [{"unreachable": True, "msg": "No route."}], PlaybookTarget(name)),
                not_attempted(),
            ]
        )
        for group in random.sample(list(groups), random.randint(0, 2)):
            groups[group].append(name)
    return results, groups, check_mode
