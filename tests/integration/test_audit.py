"""audit.yml over SSH, as an ordinary user."""

from lab import doubles, venvs
from lab.venvs import cuda_wheels, cudnn_wheel, torch, venv


def put_environment(host, path, *packages):
    files = {name: text.encode() if isinstance(text, str) else text for name, text in venv(*packages).items()}
    host.put(path, doubles.tar({**files, "bin/python": doubles.Link("/usr/bin/python3")}))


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
