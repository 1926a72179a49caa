"""Holds each printed fix of a test host against the model: it must cure its finding, and add none."""

from ansible_collections.gpufleet.cuda.plugins.plugin_utils._diagnosis.diagnose import apply_rules
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._findings import fixes
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._fixes.managers import concerns
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._fixes.outcome import Outcome, by_the_tables
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._fixes.search import shows_a_cure
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._fixes.simulate import simulate
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._fixes.wanted import Wanted

from .venvs import VENV

SIMULATED = {fixes.PipInstall, fixes.PipUninstall, fixes.LibraryPath, fixes.InstallComponents}


def problems_in(facts):
    return {it.key: it for it in apply_rules(facts) if it.severity != "info"}


def require_a_cure(host, finding, facts, options):
    """The steps are read back from the report, and are applied alone, as someone who pastes one command would."""
    fix = fixes.fix_from_data(fixes.fix_as_data(finding.fix))
    if not fix or finding.severity == "info" or not set(map(type, fix)) <= SIMULATED:
        return
    if set(map(type, fix)) == {fixes.LibraryPath} and finding.subject == VENV:
        before, after = problems_in(facts), problems_in(_with_its_library_path(host, fix[-1], facts, options))
        after = {key: it for key, it in after.items() if it.subject == VENV}
    else:
        before, after = _simulated(finding, fix, facts)
    # The model cannot show that a compiler is found, so a fix that brings one may leave that finding.
    added = [it for key, it in after.items() if key not in before and shows_a_cure(it, (), facts)]
    assert not added, (finding, added)
    if shows_a_cure(finding, fix, facts):
        assert finding.key not in after or after[finding.key].severity != finding.severity, (finding, after)


def _with_its_library_path(host, step, facts, options):
    """For a library path there is no need to simulate: the loader's model reads the host's files again."""
    entries = next(it["library_path"] for it in facts["environments"] if it["path"] == VENV)
    folders = [*step.folders, *(it["path"] for it in entries if step.keeps_others)]
    return host.facts(**{**options, "env": {**(options.get("env") or {}), "LD_LIBRARY_PATH": ":".join(folders)}})


def _simulated(finding, fix, facts):
    wanted = Wanted().with_fix(fix)
    if not wanted.components:
        environments = [it for it in facts["environments"] if it["path"] == finding.subject and concerns(finding, it)]
        binaries = [it for it in facts["binaries"] if it["path"] == finding.subject]
        facts = {**facts, "environments": environments, "binaries": binaries}
    outcome = by_the_tables(wanted, facts["environments"][0], facts) if wanted.packages else Outcome(wanted)
    return problems_in(facts), problems_in(simulate(facts, outcome))
