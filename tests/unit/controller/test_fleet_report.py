"""What the report makes of many hosts."""

import csv
import io

import jsonschema
import pytest

from ansible_collections.gpufleet.cuda.plugins.plugin_utils._report.query import query
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._report.spreadsheet import spreadsheet
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._report.terminal import summary
from lab.playbooks import validate
from lab.reports import fleet, report_of, server


def test_one_node_of_four_loads_another_nccl():
    report = report_of({f"gpu{n}": server(nccl="2.18.3" if n == 3 else "2.22.3") for n in range(1, 5)})
    (finding,) = report["fleet"]["findings"]
    assert (finding["id"], finding["hosts"]) == ("fleet-skew", ["gpu3"])
    assert "NCCL 2.18.3" in finding["message"]
    assert "--limit=gpu3 -e gpu_components=nccl==2.22.3" in finding["fix"]


def test_groups_may_differ_from_each_other():
    hosts = {"a1": server(), "a2": server(), "b1": server(driver="535.1"), "b2": server(driver="535.1")}
    assert report_of(hosts, {"all": list(hosts), "a": ["a1", "a2"], "b": ["b1", "b2"]})["fleet"]["findings"] == []


def test_the_report_meets_its_schema_which_can_refuse():
    report = report_of(*fleet(48))
    validate(report)
    report["hosts"]["train01"]["facts"]["libraries"][0]["version"] = 9.3
    with pytest.raises(jsonschema.ValidationError):
        validate(report)


def test_the_table_folds_identical_hosts():
    assert "train01, train04..train32  " in summary(report_of(*fleet(48)))


def test_the_spreadsheet_has_a_row_for_each_library_and_for_a_host_that_is_down():
    rows = list(csv.DictReader(io.StringIO(spreadsheet(report_of(*fleet(48))))))
    assert len(rows) == 47 * 3 + 2
    assert [row["error"] for row in rows if row["host"] == "infer40"] == [
        "ssh: connect to host infer40 port 22: No route to host"
    ]


def test_a_hosts_text_is_no_formula_and_no_escape_sequence():
    report = report_of({"gpu1": server(gpu=("\x1b[2J", "8.0")), "=1+1": {"failed": True, "msg": "@SUM(A1) \x1b[2J"}})
    row = list(csv.DictReader(io.StringIO(spreadsheet(report))))[-1]
    assert (row["host"], row["error"]) == ("'=1+1", "'@SUM(A1) \\x1b[2J")
    assert "\x1b" not in summary(report) + spreadsheet(report)


def test_a_query_compares_versions_as_versions():
    report = report_of({"old": server("9.1.0"), "new": server("9.10.2"), "down": {"unreachable": True}})
    assert query(report, "values(hosts)[?satisfies(versions.cudnn, '<9.3')].name") == ["old"]


def test_a_fault_that_a_hosts_own_finding_explains_is_not_skew_too():
    report = report_of({"a": server(), "b": server(), "c": server(wheel="9.1.0")})
    assert report["hosts"]["c"]["findings"][0]["id"] == "cudnn-older-than-build"
    assert report["fleet"]["findings"] == []


def test_a_host_in_two_groups_gets_one_fix():
    hosts = {"odd": server(nccl="2.18.3"), "a": server(nccl="2.20.5"), "b": server(), "c": server()}
    findings = report_of(hosts, {"small": ["odd", "a"], "large": ["odd", "b", "c"]})["fleet"]["findings"]
    assert [(it["hosts"], it["group"]) for it in findings] == [(["odd"], "small")]


def test_hosts_that_need_different_fixes_get_a_finding_each():
    hosts = {name: server() for name in "abcde"} | {"wheel": server(wheel="9.5.0"), "store": server("9.5.0")}
    findings = report_of(hosts)["fleet"]["findings"]
    assert [(it["hosts"], it["fix_steps"][0]["kind"]) for it in findings] == [
        (["wheel"], "PipInstall"),
        (["store"], "InstallComponents"),
    ]
    assert len({it["key"] for it in findings}) == 2
