"""Every job, on a double of a host that fails or is lost at each call in turn."""

import itertools
from functools import partial
from types import SimpleNamespace

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._model.build import Build
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._catalog.offers import Catalog, Offer
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._catalog.python_index import (
    IndexSettings,
    PythonIndex,
    Target,
)
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._findings.commands import PlaybookTarget
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._jobs import deepspeed, install, repair, rollback, verify
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._jobs.job import Job
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._machine.connection import HostLost
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._machine.machine import Applied, StepFailed
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._run_cache import RunCache
from lab.facts import environment, host_facts, load
from lab.index import Index

VENV = "/srv/venv"


class SourceDouble:
    def __init__(self, name):
        self.name = name

    def find(self, query):
        version = ".".join(map(str, query.specifier.pinned or [12, 1]))
        packages = [{"name": query.component.name, "version": version, "sha256": None, "pinned": True}]
        return Offer(
            Build(query.component.name, version, "12", self.name, "file:///a"), 1, packages * (self.name == "apt")
        )


class MachineDouble:
    """It has a store, packages and one environment, and remembers its last run as a real host does."""

    def __init__(self, store=(), packages=(), fails_checks=False):
        self.has = {"store": dict(store), "packages": dict(packages), "environment": {"cudnn": "9.1.0"}}
        self.earlier, self.states, self.done, self.fails_checks = {}, {}, [], fails_checks
        self.trouble, self.calls = None, itertools.count(1)

    def _call(self, work):
        """The trouble comes before the work, or after it, as when only the answer is lost."""
        number, error, is_after = self.trouble or (0, None, False)
        is_now = next(self.calls) == number
        answer = work() if is_after or not is_now else None
        assert self.has["store"] or self.has["packages"], "the host has no library"
        if is_now:
            raise error
        return answer

    def _change(self, kind, change, coming=(), going=()):
        def work():
            if change.state in ("rollback", "taken_back"):
                after = self.earlier[kind] if self.states.get(kind) == "done" else self.has[kind]
            else:
                after = {name: it for name, it in {**self.has[kind], **dict(coming)}.items() if name not in going}
            is_undoing = change.state in ("rollback", "taken_back")
            changes = [f"{kind} {after}"] if after != self.has[kind] else []
            if changes and not change.dry_run:
                self.earlier.setdefault(kind, self.has[kind])
                self.has[kind], self.states[kind] = after, "undone" if is_undoing else "done"
                self.done += changes
            return Applied(changes, prefixes=[VENV])

        return self._call(work)

    def store(self, change):
        coming = [(it["component"], it["version"]) for it in change.archives]
        return self._change("store", change, coming, [it["component"] for it in change.remove])

    def packages(self, change):
        named = {it["component"]: it["version"] for it in change.sets}
        return self._change("packages", change, **{"going" if change.state == "absent" else "coming": named})

    def repair(self, change):
        return self._change("environment", change, [("cudnn", "9.3.0") for _ in change.repairs])

    def run_packages(self, what):
        return self._call(list)

    def deepspeed(self, setup):
        return self._call(Applied)

    def verify(self, what):
        check = {"name": "load", "status": "failed", "detail": "no", "blames": "cudnn", "subject": None}
        return self._call(lambda: [check] * self.fails_checks)

    def observe(self, scope, planned=()):
        return self._call(self._facts)

    def _facts(self):
        def builds(versions):
            more = {"cuda": "12", "dev": True, "static": False, "packages": [], "intact": True, "url": None}
            return [{"component": name, "version": it, "source": "tarball", **more} for name, it in versions.items()]

        path = f"{VENV}/lib/python3.11/site-packages/nvidia/cudnn/lib/libcudnn.so.9"
        cudnn = {**load(path, self.has["environment"]["cudnn"], "runpath", "pip"), "package": "nvidia-cudnn-cu12"}
        venv = {**environment("tensorflow", "2.18.0", "12.5", "9.3.0", {"libcudnn.so.9": cudnn}), "named": True}
        venv["repairs"]["last_run"] = "run" if self.states.get("environment") == "done" else None
        facts = host_facts(builds=builds(self.has["store"]), environments=[venv])
        facts["apt"] = {"installed": {}, "conflicts": [], "drift": [], "sets": builds(self.has["packages"])}
        facts["apt"]["earlier_sets"] = builds(self.earlier.get("packages", {}))
        paths = {"store": "/opt/gpufleet", "packages": None, "environment": VENV}
        usual = {"record": "", "system_wide": True, "writable": True, "someone_elses": False}
        parts = [{"kind": kind, "path": paths[kind], "state": state, **usual} for kind, state in self.states.items()]
        is_undone = set(self.states.values()) == {"undone"}
        facts["runs"] = (
            [{"run": "run", "time": "", "moment": 1.0, "undone": is_undone, "parts": parts}] if parts else []
        )
        return facts


@pytest.fixture
def carry_out(settings, monkeypatch, tmp_path):
    wheels = Index(tmp_path / "wheels")
    wheels.add("nvidia-cudnn-cu12", "9.3.0.75", files={"nvidia/cudnn/lib/libcudnn.so.9": ""})
    only_those = IndexSettings(no_index=True, find_links=(str(wheels.folder),))
    index = PythonIndex(Target("3.11", "x86_64", "2.36"), only_those, RunCache(tmp_path / "run"))
    monkeypatch.setattr(Job, "index_for", lambda *_: index)
    catalog = Catalog({name: SourceDouble(name) for name in ("apt", "tarball")})
    upstream = SimpleNamespace(catalog=lambda _: catalog)

    def run(machine, work, **variables):
        its = settings(cuda=12, dependencies=False, environments=VENV, **variables)
        return Job("job", machine, its, "run", PlaybookTarget("gpu01"), lambda: upstream).carry_out(work)

    return run


TO_APT, TO_TARBALL = ({"components": "cudnn==9.3.0", "source": source} for source in ("apt", "tarball"))
IN_STORE, IN_PACKAGES = ({where: {"cudnn": "9.1.0"}} for where in ("store", "packages"))
DEEPSPEED = partial(deepspeed.deepspeed, its=deepspeed.DeepSpeedSettings(None, None, {}, ["pdsh"]))
# The host, the jobs that have run on it, the job that meets trouble, and how it ends without any.
SCENES = {
    "audit": (IN_STORE, [], (verify.audit, {}), "unchanged"),
    "verify": (IN_STORE, [], (verify.verify, {}), "unchanged"),
    "tarball to apt": (IN_STORE, [], (install.install, {**TO_APT, "keep_generations": 1}), "changed"),
    "apt to tarball": (IN_PACKAGES, [], (install.install, TO_TARBALL), "changed"),
    "taken back to apt": ({**IN_PACKAGES, "fails_checks": True}, [], (install.install, TO_TARBALL), "taken-back"),
    "taken back to a tarball": ({**IN_STORE, "fails_checks": True}, [], (install.install, TO_APT), "taken-back"),
    "rollback to a tarball": (IN_STORE, [(install.install, TO_APT)], (rollback.rollback, {}), "changed"),
    "rollback to apt": (IN_PACKAGES, [(install.install, TO_TARBALL)], (rollback.rollback, {}), "changed"),
    "repair": (IN_STORE, [], (repair.repair, {}), "changed"),
    "rollback of a repair": (IN_STORE, [(repair.repair, {})], (rollback.rollback, {}), "changed"),
    "deepspeed": (IN_STORE, [], (DEEPSPEED, {}), "changed"),
}
TROUBLES = {
    "fails": (StepFailed("No."), False),
    "is lost": (HostLost("Gone."), False),
    "is lost with its answer": (HostLost("Gone."), True),
}


@pytest.mark.parametrize("trouble", TROUBLES)
@pytest.mark.parametrize("scene", SCENES)
def test_the_host_keeps_a_library_and_the_result_says_what_was_done(carry_out, scene, trouble):
    host, earlier_jobs, (work, variables), usual_outcome = SCENES[scene]
    error, is_after = TROUBLES[trouble]
    for number in itertools.count(1):
        machine = MachineDouble(**host)
        for earlier, its_variables in earlier_jobs:
            assert carry_out(machine, earlier, **its_variables)["outcome"] == "changed"
        machine.trouble, machine.calls, machine.done = (number, error, is_after), itertools.count(1), []

        result = carry_out(machine, work, **variables)

        if next(machine.calls) <= number:
            break
        assert str(error) in result["error"], number
        assert result["changed"] == bool(machine.done), number
        told = [change for change in result["changes"] if change in machine.done]
        assert told in (machine.done, machine.done[:-1] if is_after else None), number
        assert result["facts"] in (None, machine._facts()) or "could not be looked at again" in str(result["notes"])
    assert (result["outcome"], result["changes"]) == (usual_outcome, machine.done)
    assert number > 1
