"""facts-0.1.0.json is what that release gathered on a host of doubles."""

import json
from pathlib import Path

from ansible_collections.gpufleet.cuda.plugins.plugin_utils._cached_facts import completed
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._diagnosis.commands import PlaybookTarget
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._jobs.registered import conclude
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._report.model import build_report
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._report.terminal import summary
from lab import venvs
from lab.venvs import VENV

CACHED = json.loads(Path(__file__).with_name("facts-0.1.0.json").read_text())


def shape(facts):
    (environment,) = facts["environments"]
    parts = (
        facts,
        facts["os"],
        facts["store"],
        facts["apt"],
        facts["toolkits"][0],
        environment,
        environment["frameworks"][0],
    )
    return [sorted(part) for part in parts]


def test_they_get_every_key_that_is_gathered_today(host):
    host.toolkit("12.4")
    host.write({"/var/lib/dpkg/status": ""})
    host.write(venvs.venv(venvs.torch("2.5.1", "9.1.0.70")), VENV)
    today = host.facts(env={})

    assert shape(completed(CACHED)) == shape(today)
    assert completed(today) == today


def test_they_are_diagnosed_and_reported_as_they_were():
    result = conclude("audit", [{"ansible_facts": {"gpufleet": CACHED}}], PlaybookTarget("gpu01"))

    assert {"cudnn-older-than-build", "nvcc-mismatch"} <= {finding["id"] for finding in result["findings"]}
    assert "loads cuDNN 9.1.0" in summary(build_report("20261225T101500Z-3f9a1c", {"gpu01": result}, check_mode=False))
