"""Random sequences of jobs against a model, with real apt and the real loader. It runs as root on a throwaway host.

sequences.py FOLDER COUNT SEED      FOLDER is what stateful.py has prepared
"""

import itertools
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import hypothesis
from hypothesis import stateful
from hypothesis import strategies as some

from ansible_collections.gpufleet.cuda.plugins.module_utils._transfer.access import Access
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._diagnosis.commands import PlaybookTarget
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._jobs import install, repair, rollback, verify
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._jobs.job import Job
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._jobs.local import LocalConnection
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._jobs.module_machine import ModuleMachine
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._jobs.upstream import Upstream
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._run_cache import RunCache
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._settings import parse_settings
from lab.killing import die_at
from lab.venvs import SITE

FOLDER, VENV = Path(sys.argv[1]), "/srv/venv"
VERSIONS = {"9.1": 90100, "9.3": 90300, "9.5": 90500}
RECORDS = ["/opt/gpufleet/state.json", *(f"/var/lib/gpufleet/{name}.json" for name in ("packages", "runs", "linked"))]
RESET = f"""
rm -rf /opt/* /srv/* /var/lib/gpufleet/* /var/lib/dpkg/updates/*
rm -f /etc/ld.so.conf.d/0000-* /etc/apt/preferences.d/*-packages
rm -f /usr/lib/*/libcudnn* /usr/include/cudnn* /var/lib/dpkg/info/libcudnn*
cp {FOLDER}/status /var/lib/dpkg/status && cp -a {FOLDER}/venv {VENV} && ldconfig -X
"""
CACHE = RunCache(Path(tempfile.mkdtemp()))
NUMBERS, SEEN = itertools.count(), Counter()


def run(work, name="a", **variables):
    """Runs are named so that their names do not sort in their order."""
    usual = {"mirror_url": f"file://{FOLDER}/mirror", "repo_key": f"{FOLDER}/key", "cuda": 12, "dependencies": False}
    usual.update(discover=False, verify=False, dev=False)
    settings = parse_settings({f"gpu_{key}": value for key, value in {**usual, **variables}.items()})
    upstream = Upstream(Access(settings.mirror_url), CACHE, "/tmp/downloads", lambda _: None)
    machine = ModuleMachine(LocalConnection(), lambda: upstream)
    job = Job(work.__name__, machine, settings, f"{name}{next(NUMBERS)}", PlaybookTarget("here"), lambda: upstream)
    result = job.carry_out(work)
    SEEN[f"{work.__name__} {result['outcome']}"] += 1
    return {**result, "is_new_run": any(it["run"] == job.run for it in result["facts"]["runs"])}


def is_killed(step, work, **variables):
    child = os.fork()
    if child == 0:
        die_at(step)
        os._exit(bool(run(work, f"killed{next(NUMBERS)}-", **variables)["error"]))
    next(NUMBERS)
    return os.waitpid(child, 0)[1] == signal.SIGKILL


def really_loaded(library):
    said = subprocess.run([FOLDER / "ask", library], capture_output=True, text=True, check=True).stdout
    return int(said) if said else None


def reported(loads):
    version = loads.get("libcudnn.so.9", {}).get("version")
    return version and VERSIONS[version[:3]]


class Host(stateful.RuleBasedStateMachine):
    """A state is the system's cuDNN and the environment's. A kill leaves several that may be the true one."""

    def __init__(self):
        super().__init__()
        subprocess.run(["sh", "-ec", RESET], check=True)
        SEEN["sequences"] += 1
        self.states, self.source, self.is_sure = {(None, 90100)}, None, True
        self.undo = None  # the part that the last run changed, and what it may have been before
        self.maybe_undo = []  # the same, of runs that may be the last since another was killed
        self.may_be_pruned = False

    def expect(self, result, part, value):
        assert not result["error"], result["error"]
        if result["is_new_run"]:
            self.undo, self.maybe_undo = (part, {state[part] for state in self.states}), []
        self.states = self.changed(part, {value})
        hypothesis.note(str([*result["changes"], *result["notes"]]))

    def changed(self, part, values):
        return {(value, it[1]) if part == 0 else (it[0], value) for it in self.states for value in values}

    @stateful.rule(
        version=some.sampled_from(sorted(VERSIONS)),
        source=some.sampled_from(["apt", "tarball"]),
        keep=some.sampled_from([3, 3, 1]),
        name=some.sampled_from("z2"),
    )
    def install(self, version, source, keep, name):
        is_same = self.source == source and {state[0] for state in self.states} == {VERSIONS[version]}
        result = run(install.install, name, components=f"cudnn=={version}", source=source, keep_generations=keep)
        assert not self.is_sure or result["is_new_run"] != is_same, result
        self.may_be_pruned = keep == 1 or (self.may_be_pruned and not result["is_new_run"])
        self.expect(result, 0, VERSIONS[version])
        self.source = source

    @stateful.rule()
    def remove(self):
        self.expect(run(install.install, components="cudnn", state="absent"), 0, None)

    @stateful.rule(name=some.sampled_from("z2"))
    def repair(self, name):
        self.expect(run(repair.repair, name, environments=VENV), 1, 90300)

    @stateful.rule()
    def roll_back(self):
        result = run(rollback.rollback)
        if result["error"]:
            assert self.may_be_pruned, result["error"]
            assert "has been pruned" in result["error"]
            assert not result["changed"]
            return
        possible = [self.undo, *self.maybe_undo]
        self.states = set().union(*(self.changed(*undo) if undo else self.states for undo in possible))
        self.undo, self.maybe_undo, self.source, self.is_sure = None, [], None, False

    @stateful.rule(
        step=some.integers(1, 30),
        version=some.sampled_from([*sorted(VERSIONS), None]),
        source=some.sampled_from(["apt", "tarball"]),
    )
    def kill_an_install_or_a_removal(self, step, version, source):
        request = {"components": f"cudnn=={version}"} if version else {"components": "cudnn", "state": "absent"}
        SEEN["kills"] += is_killed(step, install.install, source=source, **request)
        self.may_have_happened(0, VERSIONS.get(version))

    @stateful.rule(step=some.integers(1, 40))
    def kill_a_repair_and_finish_it(self, step):
        SEEN["kills"] += is_killed(step, repair.repair, environments=VENV)
        self.may_have_happened(1, 90300)
        self.repair("a")

    @stateful.rule(step=some.integers(1, 30))
    def kill_a_rollback_and_finish_it(self, step):
        SEEN["kills"] += is_killed(step, rollback.rollback)
        earlier = [undo[1] for undo in [self.undo, *self.maybe_undo] if undo and undo[0] == 0]
        assert really_loaded("libcudnn.so.9") in {state[0] for state in self.states}.union(*earlier)
        self.roll_back()

    def may_have_happened(self, part, value):
        self.maybe_undo.append((part, {state[part] for state in self.states}))
        self.states |= self.changed(part, {value})
        self.is_sure = False

    @stateful.rule(
        which=some.integers(0, 4),
        how=some.sampled_from(["empty", "cut", "newer"]),
        job=some.sampled_from(["rollback", "install"]),
    )
    def damage_a_record(self, which, how, job):
        is_repair_last = self.undo and self.undo[0] == 1 and not self.maybe_undo
        journals = sorted(Path(VENV).glob(".gpufleet-repair/*/journal.json")) if is_repair_last else []
        files = [path for path in [*map(Path, RECORDS), *journals] if path.exists()]
        if not files:
            return
        file = files[which % len(files)]
        sound = file.read_text()
        file.write_text({"empty": "", "cut": sound[:40], "newer": re.sub('"format": 1', '"format": 2', sound)}[how])
        if job == "install" and file not in journals:
            result = run(install.install, components="cudnn==9.5", source="apt")
        else:
            result = run(rollback.rollback)
        file.write_text(sound)
        assert str(file) in result["error"], result
        assert not result["changed"]

    @stateful.invariant()
    def the_loader_the_model_and_the_report_agree(self):
        SEEN["steps"] += 1
        real = really_loaded("libcudnn.so.9"), really_loaded(f"{VENV}/{SITE}/torch/lib/libtorch_cuda.so")
        facts = run(verify.audit, environments=VENV)["facts"]
        assert real in self.states, (real, self.states)
        assert real == (
            reported(facts["system"]["loads"]),
            reported(facts["environments"][0]["frameworks"][0]["loads"]),
        )


def main():
    settings = hypothesis.settings(
        max_examples=int(sys.argv[2]),
        stateful_step_count=8,
        deadline=None,
        database=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    stateful.run_state_machine_as_test(hypothesis.seed(int(sys.argv[3]))(Host), settings=settings)
    print(json.dumps(dict(sorted(SEEN.items()))))


if __name__ == "__main__":
    main()
