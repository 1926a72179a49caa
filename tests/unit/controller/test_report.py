from ansible_collections.gpufleet.cuda.plugins.plugin_utils._diagnosis.commands import Target
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._jobs.registered import conclude
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._report.model import build_report, host_entry
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._report.terminal import summary
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._report.usage import versions_in_use
from lab.facts import host_facts, library, toolkit
from lab.reports import run_id

HOST = Target("gpu01")
OBSERVED = {"ansible_facts": {"gpufleet": host_facts(libraries=[library("cudnn", "9.3.0.75")])}}


def test_the_first_failure_is_the_jobs_and_a_failed_undo_is_told_too():
    result = conclude(
        "install", [OBSERVED, {"failed": True, "msg": "No."}, {"unreachable": True, "msg": "Gone."}], HOST
    )
    assert (result["status"], result["error"]) == ("error", "No. Then: Gone.")
    assert result["facts"]["libraries"]


def test_a_runtime_that_tells_only_its_major_is_not_a_second_cuda():
    facts = host_facts(libraries=[library("cudart", "13"), library("cudart", "12")], toolkits=[toolkit("13.0")])
    assert versions_in_use(facts)["cuda"] == ["12", "13.0"]


def test_identical_hosts_fold_into_one_row():
    hosts = {f"gpu{number}": conclude("install", [OBSERVED], HOST) for number in range(50)}
    lines = summary(build_report(run_id(1), {**hosts, "late": host_entry(None, None)}, check_mode=False)).splitlines()
    assert lines[1].split()[:4] == ["late", "error", "not", "attempted"]
    assert lines[2].split() == ["gpu0..gpu49", "ok", "no", "change", "-", "-", "9.3.0", "-", "-"]


def test_a_hosts_text_cannot_drive_the_terminal():
    hosts = {"a": conclude("install", [{"failed": True, "msg": "\x1b[2Jgone"}], HOST)}
    assert r"\x1b[2Jgone" in summary(build_report(run_id(1), hosts, check_mode=False))
