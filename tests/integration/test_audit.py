"""audit.yml over SSH, as an ordinary user."""

from lab import venvs
from lab.venvs import cuda_wheels, cudnn_wheel, put_environment, torch


def test_an_audit_needs_no_root_changes_nothing_and_is_a_gate(remote, host):
    frameworks = torch("2.5.1", "9.1.0.70"), venvs.tensorflow("2.18.0", "9.3.0.75")
    put_environment(host, "/srv/venv", *frameworks, cuda_wheels(), cudnn_wheel("9.1.0.70"))
    remote.hosts["gpu01"]["ansible_user"] = "alice"
    before = host.snapshot()

    run = remote.play("playbooks/audit.yml").ok()
    assert "cudnn-older-than-build" in run.findings()
    assert "fix    /srv/venv/bin/pip install --no-deps nvidia-cudnn-cu12==9.3.0.75" in run.output
    assert (run.changed, run.host["status"]) == (0, "error")
    assert host.snapshot() == before

    gated = remote.play("playbooks/audit.yml", gpu_report_fail_on="error")
    assert gated.status != 0
    assert gated.findings() == run.findings()
