"""The package as users get it: the wheel, the one file, and Databricks' init scripts. The frameworks are doubles."""

import json
import shlex
import subprocess
import sys
import zipfile

import pytest

from lab import apt, doctor, doubles, hosts, venvs
from lab.cache import CHECKOUT, cached, run
from lab.checkouts import copy_of_the_checkout, git_url_of
from lab.doctor import User
from lab.mirror import digest
from lab.playbooks import LOCAL, Controller, validate
from lab.venvs import SITE, cuda_wheels, cudnn, cudnn_wheel, put_environment, torch

DATABRICKS = "/databricks/python3"
ASK = "python3 -c 'import ctypes; print(ctypes.CDLL(\"{}/%s/nvidia/cudnn/lib/libcudnn_graph.so.9\").cudnnGetVersion())'"
ASK %= SITE
CLUSTER = "DB_CLUSTER_ID=0101-abc DB_CONTAINER_IP=10.0.0.7 PIP_NO_INDEX=1 GPUFLEET_ON_FAILURE=stop"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return doctor.build(tmp_path_factory.mktemp("dist"))


def shadowed():
    return torch("2.5.1", "9.1.0.70"), venvs.tensorflow("2.18.0", "9.3.0.75"), cuda_wheels(), cudnn_wheel("9.1.0.70")


def without_commands(host):
    """A playbook's line names the inventory, which the command has none of. Its steps are compared."""
    return [{**finding, "fix": None, "since": None} for finding in host["findings"]]


def put_new_cudnn(host, tmp_path):
    wheel = doubles.write_wheel(tmp_path, "nvidia-cudnn-cu12", "9.3.0.75", cudnn("9.3.0.75"))
    host.write(f"/wheels/{wheel.name}", wheel.read_bytes())


def test_the_wheel_has_the_collections_own_files_and_nothing_of_ansibles(built):
    with zipfile.ZipFile(built[0]) as wheel:
        shared = {name.removeprefix("gpufleet/"): wheel.read(name) for name in wheel.namelist() if "_utils/" in name}
    files = [
        path for path in CHECKOUT.glob("plugins/*_utils/**/*.*") if not {"_ansible", "__pycache__"} & {*path.parts}
    ]
    systems = {
        f"plugin_utils/_knowledge/data/os/{it.name}": it.read_bytes() for it in CHECKOUT.glob("roles/gpu/vars/*")
    }
    assert shared == {**systems, **{str(path.relative_to(CHECKOUT / "plugins")): path.read_bytes() for path in files}}


def test_the_wheel_and_the_one_file_know_the_systems(built, tmp_path):
    ask = (
        "from gpufleet.plugin_utils._knowledge.systems import *; print(systems()['rhel-9'].repository, len(systems()))"
    )
    with zipfile.ZipFile(built[0]) as wheel:
        wheel.extractall(tmp_path)
    for path in (tmp_path, built[1]):
        said = run(sys.executable, "-c", ask, cwd="/", env={"PYTHONPATH": str(path)})
        assert said.split() == ["rhel9", str(len(list(CHECKOUT.glob("roles/gpu/vars/*-*.yml"))))]


@pytest.mark.parametrize("form", ["wheel", "git", "one file"])
def test_doctor_fix_and_undo_outside_the_checkout(built, tmp_path, form):
    source = git_url_of(copy_of_the_checkout(tmp_path / "source")) if form == "git" else built[0]
    program = [doctor.oldest_python(), built[1]] if form == "one file" else [doctor.install(tmp_path / "tool", source)]
    assert not list(tmp_path.glob("tool/lib/*/site-packages/ansible*"))
    user = User(tmp_path / "home", program)
    user.variables["PATH"] = "/nowhere"  # so that it finds no other pip
    doubles.write_tree(user.home / "venv", venvs.venv(*shadowed()))
    doubles.write_wheel(user.wheels, "nvidia-cudnn-cu12", "9.3.0.75", cudnn("9.3.0.75"))

    def after(*words):
        return user.run(*words).returncode, run("sh", "-c", ASK.format(user.home / "venv")).strip()

    assert after("doctor", "--quick", "venv", "--html", "page.html") == (1, "90100")
    assert "but was built with 9.3.0" in (user.home / "page.html").read_text()
    assert after("fix", "--quick", "venv", "--yes") == (0, "90300")
    assert after("undo", "venv") == (1, "90100")
    assert user.run("--version").stdout == f"gpufleet {built[0].name.split('-')[1]}\n"


def test_a_notebook_imports_the_one_file(built, tmp_path):
    program = f"import sys; sys.path.insert(0, {str(built[1])!r}); import gpufleet; print(gpufleet.doctor('venv').ok)"
    doubles.write_tree(tmp_path / "venv", venvs.venv(*shadowed()))
    user = User(tmp_path, [doctor.oldest_python(), "-c", program])
    doubles.write_wheel(user.wheels, "nvidia-cudnn-cu12", "9.3.0.75", cudnn("9.3.0.75"))
    said = user.run().stdout
    assert "gpufleet.pyz fix" in said
    assert said.endswith("\nFalse\n")


def test_doctor_and_the_audit_playbook_find_the_same(tmp_path):
    user, variables = User(tmp_path / "home"), {"LD_LIBRARY_PATH": f"{tmp_path}/module/lib"}
    doubles.write_tree(tmp_path / "module", cudnn("9.2.0.82"))
    doubles.write_tree(tmp_path / "one", venvs.venv(*shadowed()))
    doubles.write_tree(tmp_path / "two", venvs.venv(venvs.ctranslate2("4.4.0", 8), cuda_wheels()))
    paths = [str(tmp_path / name) for name in ("one", "two")]
    named = [{"path": path, "env": variables} for path in paths]
    controller = Controller(tmp_path, {"here": LOCAL}, gpu_environments=named, gpu_discover=False)

    audited = controller.play("playbooks/audit.yml").ok()
    assert {"cudnn-older-than-build", "mixed-install", "library-missing"} <= set(audited.findings())
    assert [it["package"] for it in audited.host["not_run"]] == ["torch", "tensorflow", "ctranslate2"]
    assert "gpufleet.cuda.verify --limit=here -e gpu_verify_frameworks=true" in audited.host["notes"][0]
    assert without_commands(user.host("doctor", "--quick", *paths, **variables)) == without_commands(audited.host)


def test_doctor_and_the_audit_playbook_find_the_same_faults_of_apt(built, with_apt, ubuntu, mirror):
    top = doctor.oldest_python().parents[2]  # the host's own Python is 3.8
    ubuntu.put("/srv/python", subprocess.run(["tar", "-c", "env"], cwd=top, capture_output=True, check=True).stdout)
    ubuntu.write("/srv/gpufleet.pyz", built[1].read_bytes())
    put_environment(ubuntu, "/srv/venv")
    keyring, url = "/usr/share/keyrings/cuda.gpg", f"{mirror.url}/cuda/repos/ubuntu2004/x86_64/"
    ubuntu.write(keyring, apt.key("signer.gpg").read_bytes())
    ubuntu.write("/etc/apt/sources.list", f"deb [signed-by={keyring}] {url} /\n")
    ubuntu.sh("apt-get update && apt-get install -y libcudnn8=8.1.1.33-1+cuda11.2")

    def agreed():
        audited = with_apt.play("playbooks/audit.yml", gpu_environments="/srv/venv").ok()
        said = ubuntu.sh("/srv/python/bin/python /srv/gpufleet.pyz doctor --quick /srv/venv --json || true")
        (host,) = json.loads(said)["hosts"].values()
        assert without_commands(host) == without_commands(audited.host)
        return audited.findings()

    assert "apt-drift" in agreed()
    ubuntu.write("/etc/apt/sources.list.d/cuda.list", f"deb {url} /\n")
    assert "apt-source-conflict" in agreed()


def test_a_user_needs_no_root_and_is_told_whom_to_ask(built, tmp_path):
    with hosts.started("debian12") as host:
        host.write("/srv/gpufleet.pyz", built[1].read_bytes())
        put_new_cudnn(host, tmp_path)
        for path in ("/home/alice/venv", "/srv/shared"):
            put_environment(host, path, *shadowed())
        host.sh("chown -R root: /srv/shared")
        command = "PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels python3 /srv/gpufleet.pyz {} 2>&1; echo $?"

        def gpufleet(words):
            return host.sh(command.format(words), "alice")

        # As after an earlier fix or a colleague's advice. Neither the command nor its shell is a job that uses them.
        searched = f"LD_LIBRARY_PATH=/home/alice/venv/{SITE}/nvidia/cublas/lib"
        said = host.sh(f"{searched} sh -c {shlex.quote(command.format('fix venv --quick --yes'))}", "alice")
        assert (said[-2:], host.sh(ASK.format("/home/alice/venv"))) == ("\n0", "90300"), said
        assert host.sh("find /home/alice ! -user alice; ls /var/lib | grep gpufleet || true") == ""

        refused = gpufleet("fix /srv/shared --yes")
        assert "ansible-playbook gpufleet.cuda.repair --limit=" in refused
        assert refused.endswith("-e gpu_environments=/srv/shared\n1")
        assert gpufleet("doctor --pid 1").endswith("Run gpufleet as the user who started it.\n2")


def test_an_old_python_is_told_what_the_one_file_needs(built):
    with hosts.started("debian10") as host:
        host.write("/gpufleet.pyz", built[1].read_bytes())
        said = subprocess.run(host.ssh("python3 /gpufleet.pyz doctor"), capture_output=True, text=True, check=False)
    assert said.returncode == 2
    assert "needs Python 3.10 or later, and this is 3.7" in said.stderr


def put_databricks(host, tmp_path):
    put_environment(host, DATABRICKS, *shadowed())
    host.sh(f"chown -R root: {DATABRICKS} && ln -s python {DATABRICKS}/bin/python3")
    put_new_cudnn(host, tmp_path)


def test_the_short_init_script_mends_the_runtime_and_leaves_the_report(built, tmp_path):
    with hosts.started("debian12") as host:
        put_databricks(host, tmp_path)
        host.write("/init.sh", (CHECKOUT / "examples/databricks-fix.sh").read_text())
        host.write("/Volumes/gpufleet.pyz", built[1].read_bytes())
        script, reports = "bash /init.sh >&2; echo $?", "/Volumes/reports/0101-abc/10.0.0.7"
        only_read = "GPUFLEET_DIR=/Volumes GPUFLEET_QUICK=1"  # the doubles of frameworks cannot run

        assert [host.sh(f"{CLUSTER} {it} {script}") for it in ("", "GPUFLEET_ON_FAILURE=continue")] == ["1", "0"]
        assert host.sh(f"{CLUSTER} GPUFLEET_DIR=/Volumes {script}") == "1"  # pip has no such wheel
        assert host.sh(f"{CLUSTER} {only_read} PIP_FIND_LINKS=/wheels {script}") == "0"
        assert host.sh(ASK.format(DATABRICKS)) == "90300"
        validate(json.loads(host.sh(f"cat {reports}/report.json")))
        assert f"install nvidia-cudnn-cu12==9.3.0.75 in {DATABRICKS}" in host.sh(f"cat {reports}/report.html")


def test_the_playbooks_init_script_repairs_the_runtime_and_names_a_report_that_stays(tmp_path):
    def download(folder):
        options = ["--python-version=3.11", "--only-binary=:all:", "-r", CHECKOUT / "requirements.txt"]
        run(sys.executable, "-m", "pip", "download", "-d", folder, *options, "pip")

    wheels = cached(f"wheels/controller-{digest(CHECKOUT / 'requirements.txt')[:8]}", download)
    with hosts.started("debian12", borrowed=[wheels, CHECKOUT]) as host:
        put_databricks(host, tmp_path)
        host.sh(f"python3 -m zipfile -e {wheels}/pip-*.whl {DATABRICKS}/{SITE}")
        host.write(f"{DATABRICKS}/bin/pip", f'#!/bin/sh\nexec {DATABRICKS}/bin/python -m pip "$@"\n')
        host.sh(f"chmod +x {DATABRICKS}/bin/pip")
        variables = f"{CLUSTER} GPUFLEET_DIR={CHECKOUT} GPUFLEET_REPORTS='/my volume' PIP_FIND_LINKS='{wheels} /wheels'"
        said = host.sh(f"{variables} GPUFLEET_PLAYBOOKS='repair audit' {CHECKOUT}/examples/databricks-init.sh")
        assert host.sh(ASK.format(DATABRICKS)) == "90300"
        for playbook in ("repair", "audit"):
            page = f"/my volume/0101-abc/10.0.0.7/{playbook}/report.html"
            assert page in said
            assert host.sh(f"head -c 15 '{page}'").lower() == "<!doctype html>"
