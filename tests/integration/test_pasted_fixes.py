"""Printed playbook commands, run as they are printed."""

import shlex

import pytest

from lab import doubles, venvs
from lab.venvs import cudnn

SITE, TOOLKIT = "/usr/local/lib/python3.7/dist-packages", "/usr/local/cuda-12.4"


def put_toolkit(host, cudnn_version):
    libraries = {f"lib/{name}": doubles.shared_object(name) for row in venvs.CUDA_12 for name in row[3]}
    files = {"version.json": b'{"cuda": {"version": "12.4.0"}}', "lib64": doubles.Link("lib"), **cudnn(cudnn_version)}
    host.put(TOOLKIT, doubles.tar(files))
    host.put("/opt/cuda-libraries", doubles.tar(libraries))
    host.write("/etc/ld.so.conf.d/cuda.conf", "/opt/cuda-libraries/lib\n")
    host.sh(f"chmod -R a+rX {TOOLKIT} /opt/cuda-libraries && ldconfig")


@pytest.mark.parametrize(
    ("framework", "theirs", "needed"),
    [
        (venvs.tensorflow("2.18.0", "9.3.0.75"), "9.1.0.70", "gpu_replace_unmanaged=true"),
        (venvs.ctranslate2("4.4.0", 8), "9.3.0.75", "gpu_dev=false"),
    ],
    ids=["the same major", "another major"],
)
def test_a_command_is_not_refused_beside_someone_elses_cudnn(remote, host, framework, theirs, needed):
    put_toolkit(host, theirs)
    # In the system's own Python. Any other environment would be offered a wheel.
    files = {name: it.encode() if isinstance(it, str) else it for name, it in framework.items()}
    host.put(SITE, doubles.tar(files))
    host.sh(f"mkdir -p /usr/lib/python3.7 && chmod -R a+rX {SITE}")
    remote.variables.update(gpu_environments="/usr", gpu_verify=False)
    findings = remote.play("playbooks/audit.yml", gpu_prefix="/opt/my store").ok().host["findings"]
    (fix,) = (it["fix"] for it in findings if it["id"] == "library-missing")
    words = shlex.split(fix)
    options = words[words.index("gpufleet.cuda.gpu") + 1 :]
    place = options.index(needed)
    assert (
        "gpu_replace_unmanaged"
        in remote.play("gpu.yml", "--check", *options[: place - 1], *options[place + 1 :]).error()
    )

    done = remote.play("gpu.yml", *options).ok()

    assert "library-missing" not in done.findings()
    assert done.host["facts"]["store"]["prefix"] == "/opt/my store"
