"""The five outputs of random fleets, each read back as its users would."""

import csv
import io
import json
import random
import re
from collections import Counter

import pytest

from ansible_collections.gpufleet.cuda.plugins.plugin_utils._report.model import Inventory
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._report.publish import Options, publish
from lab.playbooks import validate
from lab.reports import random_run, run_id


def expanded(cell):
    """`a1..a3, b` in full. A cell that leaves hosts out gives their number too."""
    named, _, more = cell.removesuffix(" more").partition(" and ")
    hosts = []
    for first, _, last in (part.partition("..") for part in named.split(", ")):
        hosts += [f"gpu{number:02}" for number in range(int(first[3:]), int((last or first)[3:]) + 1)]
    return hosts, int(more or 0)


@pytest.mark.parametrize("seed", range(20))
def test_all_five_outputs_agree(seed, tmp_path):
    results, groups, check_mode = random_run(random.Random(seed))
    options = Options(str(tmp_path), check_mode=check_mode)
    said = publish(run_id(1), results, Inventory(groups), options, pytest.fail)["summary"]

    report = json.loads((tmp_path / "report.json").read_text())
    validate(report)
    truth = {name: (it["status"], it["outcome"], it["headline"], it["changes"]) for name, it in report["hosts"].items()}
    skewed = {host for finding in report["fleet"]["findings"] for host in finding["hosts"]}
    for name, result in results.items():
        status = "warning" if name in skewed and result["status"] == "ok" else result["status"]
        assert (*truth[name][:2], truth[name][3]) == (status, result["outcome"], result["changes"])
    counts = Counter(status for status, *_ in truth.values())
    troubled = len(truth) - counts["ok"]
    assert report["summary"]["statuses"] == counts
    assert report["summary"]["verdict"].startswith(f"{troubled} of {len(truth)} host" if troubled else "No problems")

    rows = csv.DictReader(io.StringIO((tmp_path / "report.csv").read_text()))
    assert {(it["host"], it["status"], it["outcome"], it["headline"], it["changes"]) for it in rows} == {
        (name, *rest, " | ".join(changes)) for name, (*rest, changes) in truth.items()
    }

    metrics = (tmp_path / "report.prom").read_text()
    for place, metric in enumerate(("status", "outcome")):
        found = re.findall(rf'gpufleet_host_{metric}{{host="(.*)",{metric}="(.*)"}} 1', metrics)
        assert found == [(name, its[place]) for name, its in truth.items()]
    found = re.findall(r'gpufleet_host_changes{host="(.*)"} (.*)', metrics)
    assert found == [(name, str(len(its[3]))) for name, its in truth.items()]

    # test_page.py holds what a browser shows against one of these fleets.
    page = json.loads(re.search('application/json">(.*)</script>', (tmp_path / "report.html").read_text())[1])
    profiles = {host["name"]: page["profiles"][host["profile"]] for host in page["hosts"]}
    assert {
        name: (it["status"], it["outcome"], it["headline"], it["changes"]) for name, it in profiles.items()
    } == truth
    assert page["summary"] == report["summary"]

    in_table = Counter()
    for cell, status, headline, *_ in (re.split("  +", it) for it in re.findall(r"(?m)^gpu\d.*  .*", said)):
        hosts, more = expanded(cell)
        assert {(truth[name][0], truth[name][2]) for name in hosts} == {(status, headline)}
        in_table[status] += len(hosts) + more
    assert in_table == counts
    assert report["summary"]["verdict"] in said
    steps = Counter()
    for joined, cell in re.findall(r"(?m)^(?:changed|would change|tried): (.*) \((.*)\)$", said):
        hosts, more = expanded(cell)
        for step in joined.split("; "):
            assert all(step in truth[name][3] for name in hosts)
            steps[step] += len(hosts) + more
    assert steps == Counter(step for *_, changes in truth.values() for step in changes)
