"""The command `gpufleet` and `gpufleet.doctor()`, run as users run them, on doubles of the frameworks."""

import contextlib
import json
import os
import pty
import shlex
import subprocess
import sys

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._errors import GpuFleetError
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._cli.subjects import subject_named, variables_for
from lab import doubles, venvs
from lab.cache import run
from lab.doctor import User
from lab.doubles import Link
from lab.playbooks import validate
from lab.venvs import SITE, cuda_wheels, cudnn, cudnn_wheel, torch

PYTHON = os.path.realpath(sys.executable)
CUDNN = f"{SITE}/nvidia/cudnn/lib/libcudnn.so.9"
GRAPH = CUDNN.replace("libcudnn.so", "libcudnn_graph.so")  # the part that knows the version


@pytest.fixture
def user(tmp_path):
    user = User(tmp_path / "home")
    doubles.write_wheel(user.wheels, "nvidia-cudnn-cu12", "9.3.0.75", cudnn("9.3.0.75"))
    return user


def environment(path, *packages):
    files = {**venvs.venv(cuda_wheels(), *packages), "bin/python": Link(PYTHON), "bin/activate": "# activate\n"}
    doubles.write_tree(path, {**files, "pyvenv.cfg": f"home = {os.path.dirname(PYTHON)}\n"})
    return path


def shadowed(path):
    return environment(
        path, torch("2.5.1", "9.1.0.70"), venvs.tensorflow("2.18.0", "9.3.0.75"), cudnn_wheel("9.1.0.70")
    )


def healthy(path):
    return environment(path, torch("2.5.1", "9.3.0.75", tag="RUNPATH"), cudnn_wheel("9.3.0.75"))


def really_loaded(venv):
    return int(run(PYTHON, "-c", f"import ctypes; print(ctypes.CDLL({str(venv / GRAPH)!r}).cudnnGetVersion())"))


def problems(host):
    return [(it["id"], it["severity"]) for it in host["findings"] if it["severity"] != "info"]


@contextlib.contextmanager
def running(venv, *libraries, **variables):
    """A process of that environment that has opened these."""
    program = "import ctypes, sys; [ctypes.CDLL(it) for it in sys.argv[1:]]; print(); input()"
    command = [venv / "bin/python", "-uc", program, *libraries]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=variables) as process:
        assert process.stdout.readline()
        try:
            yield process.pid
        finally:
            process.kill()


def test_doctor_shows_the_active_environment_its_fault_and_the_fix(user):
    venv = shadowed(user.home / "venv")
    said = user.run("doctor", "--quick", VIRTUAL_ENV=str(venv))
    assert said.returncode == 1
    assert "TensorFlow 2.18.0  CUDA 12.5, cuDNN 9.3.0  CUDA 12.4, cuDNN 9.1.0  its wheels" in said.stdout
    assert f"{venv}/{CUDNN} (RUNPATH; pinned by torch 2.5.1)" in said.stdout
    assert said.stdout.count(f"{venv}/bin/pip install --no-deps nvidia-cudnn-cu12==9.3.0.75") == 1
    assert len(said.stdout.splitlines()) <= 24
    assert "\x1b" not in said.stdout
    assert "No fault" not in said.stdout


def test_the_callers_variables_count_and_a_profile_does_not(user):
    healthy(user.home / "venv")
    doubles.write_tree(user.home / "module", cudnn("9.1.0.70"))
    (user.home / ".bashrc").write_text(f"export LD_LIBRARY_PATH={user.home}/module/lib\n")
    said = user.run("doctor", "--quick", "venv")
    assert said.returncode == 0
    assert f"No fault found in the files of {user.home}/venv." in said.stdout
    assert "Not run: torch 2.5.1. To run them: " in said.stdout
    assert problems(user.host("doctor", "--quick", "venv", LD_LIBRARY_PATH="module/lib")) == [
        ("cudnn-older-than-build", "error")
    ]


def test_an_environment_that_is_not_active_gets_its_activation_unless_its_python_is_named(user):
    venv = healthy(user.home / "venv")
    doubles.write_tree(user.home / "module", cudnn("9.1.0.70"))
    (venv / "bin/activate").write_text(f"export LD_LIBRARY_PATH={user.home}/module/lib\n")
    assert [user.run("doctor", "--quick", name).returncode for name in ("venv", "venv/bin/python")] == [1, 0]


def test_the_ways_of_naming_an_environment(tmp_path, monkeypatch):
    venv, conda = healthy(tmp_path / "my project/.venv"), tmp_path / "envs/train"
    files = {
        f"envs/train/{SITE}/keep": "",
        "envs/train/conda-meta/history": "",
        "envs/train/bin/python": venvs.venv()["bin/python"],
        ".conda/environments.txt": f"{conda}\n",
        "links/python3": Link(f"{venv}/bin/python"),
        "shims/python": f'#!/bin/sh\nexec "{venv}/bin/python" "$@"\n',
        "tools/torchrun": f"#!{conda}/bin/python\n",
    }
    doubles.write_tree(tmp_path, files)
    run("chmod", "-R", "u+x", tmp_path / "shims", tmp_path / "tools", conda / "bin")
    monkeypatch.chdir(tmp_path)

    def meant(name=None, **variables):
        return subject_named(name, {"HOME": str(tmp_path), "PATH": f"{tmp_path}/tools", **variables}).path

    inside = ("", "/", "/bin/python", "/bin/activate", f"/{SITE}")
    assert {meant(name) for name in ["my project", *(f"./my project/.venv{it}" for it in inside)]} == {str(venv)}
    assert meant("train") == meant("torchrun") == meant(CONDA_PREFIX=str(conda)) == str(conda)
    assert meant(PATH=f"{venv}/bin") == meant(PATH=f"{tmp_path}/links") == meant(PATH=f"{tmp_path}/shims") == str(venv)
    both = {"VIRTUAL_ENV": str(venv), "CONDA_PREFIX": str(conda)}
    assert (meant(**both), meant(**both, PATH=f"{conda}/bin")) == (str(venv), str(conda))
    assert meant(UV="uv", PATH=f"{os.path.dirname(sys.executable)}:{venv}/bin") == str(venv)
    assert subject_named("/bin/true", {}).is_program
    with pytest.raises(GpuFleetError, match="No environment is active"):
        meant()


def test_a_users_own_packages_come_before_those_of_conda_and_not_of_a_venv(tmp_path):
    doubles.write_tree(tmp_path, dict.fromkeys([f".local/{SITE}/a", f"conda/{SITE}/a", "conda/conda-meta/a"], ""))

    def python_path(prefix, **variables):
        return variables_for(subject_named(str(prefix), {"HOME": str(tmp_path), **variables})).get("PYTHONPATH")

    assert python_path(tmp_path / "conda") == f"{tmp_path}/.local/{SITE}"
    assert python_path(tmp_path / "conda", PYTHONNOUSERSITE="1") is None
    assert python_path(healthy(tmp_path / "venv")) is None


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["doctor", "vnev"], "vnev: No such file or directory"),
        (["doctor", "wheels"], "wheels is no Python environment"),
        (["doctor", "train.py"], "Give the environment that runs it"),
        (["doctor", "half"], "could not look at"),
        (["doctor", "--pid", "99999999"], "No program runs as process 99999999"),
        (["fix", "/bin/true"], "only Python environments can be fixed"),
        (["fix", "half", "--yes"], "is no Python environment that can be read"),
        (["fix", "--html", "gone/report.html"], "--html cannot write"),
    ],
)
def test_what_cannot_be_looked_at_is_status_2_with_its_cause(user, words, cause):
    doubles.write_tree(user.home, {"train.py": "import torch\n", "half/pyvenv.cfg": ""})
    said = user.run(*words)
    assert said.returncode == 2
    assert cause in said.stdout + said.stderr


def test_the_report_as_json_and_as_a_page(user):
    venv = shadowed(user.home / "venv")
    said = user.run("doctor", "--quick", venv, "--json", "--html", "page.html", SECRET="a-token")
    validate(json.loads(said.stdout))
    assert said.returncode == 1
    assert "but was built with 9.3.0" in (user.home / "page.html").read_text()
    assert "a-token" not in said.stdout


@pytest.mark.parametrize(("variables", "has_colour"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_on_a_terminal_where_a_name_stays_text(user, variables, has_colour):
    venv = shadowed(user.home / "a\x1b[2Jb")
    ours, theirs = pty.openpty()
    subprocess.run(
        [*user.program, "doctor", "--quick", venv], stdout=theirs, env={**user.variables, **variables}, check=False
    )
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        shown = terminal.read(4096).decode()
    assert ("\x1b" in shown) == has_colour
    assert "a\\x1b[2Jb" in shown
    assert "\x1b[2J" not in shown


def test_fix_asks_and_undo_takes_back_that_environments_fix_whatever_ran_since(user):
    one, other = shadowed(user.home / "one"), shadowed(user.home / "other")
    for words, typed in ((["--dry-run"], "y\n"), ([], "n\n"), ([], "")):
        said = user.run("fix", "--quick", one, *words, typed=typed)
        assert (said.returncode, really_loaded(one)) == (1, 90100)
        assert f"install nvidia-cudnn-cu12==9.3.0.75 in {one}" in said.stdout
    assert "use --yes" in said.stdout

    assert user.run("fix", "--quick", typed="y\n", VIRTUAL_ENV=str(one)).returncode == 0
    assert user.host("fix", "--quick", other, "--yes")["changes"] == [f"install nvidia-cudnn-cu12==9.3.0.75 in {other}"]
    assert "nothing that gpufleet can fix" in user.run("fix", "--quick", one, "--yes").stdout
    assert str(one) in (user.home / "state/gpufleet/runs.json").read_text()
    assert user.host("undo", one, "--dry-run")["outcome"] == "would-change"
    assert (really_loaded(one), really_loaded(other)) == (90300, 90300)

    assert user.run("undo", one).returncode == 1  # the error is back
    assert "nothing to undo" in user.run("undo", one).stdout
    assert (really_loaded(one), really_loaded(other)) == (90100, 90300)


def test_a_fix_that_fails_says_why_and_changes_nothing(user):
    venv = shadowed(user.home / "venv")
    with running(venv, venv / CUDNN) as pid:
        said = user.run("fix", "--quick", venv, "--yes")
    assert (said.returncode, really_loaded(venv)) == (1, 90100)
    assert f"(pid {pid})" in said.stdout
    assert "--when-busy=proceed" in said.stdout

    said = user.run("fix", "--quick", venv, "--yes", PIP_FIND_LINKS=str(user.home))
    assert (said.returncode, really_loaded(venv)) == (1, 90100)
    assert "no fix the package index has no wheel of nvidia-cudnn-cu12==9.3.0.75" in said.stdout


def test_a_fix_in_the_activation_script_of_the_active_environment(user):
    venv = environment(user.home / "venv", venvs.ctranslate2("4.5.0", 9), cudnn_wheel("9.1.0.70"))
    active = {"VIRTUAL_ENV": str(venv)}
    first, again = (user.run("fix", "--quick", "--yes", **active) for _ in range(2))
    assert (first.returncode, again.returncode) == (0, 1)  # the second time, this shell is still as it was
    assert all(f"source {venv}/bin/activate" in said.stdout for said in (first, again))
    assert len(list(venv.glob(".gpufleet-repair/*"))) == 1

    def in_a_new_shell(command):
        script = f". {venv}/bin/activate && {shlex.join(user.program)} {command}"
        return subprocess.run(["sh", "-c", script], env={**user.variables, **active}, check=False).returncode

    assert [in_a_new_shell(command) for command in ("doctor --quick", "undo", "doctor --quick")] == [0, 1, 1]


def test_a_fix_beyond_the_environment_is_for_an_administrator(user):
    venv = environment(user.home / "venv", venvs.ctranslate2("4.4.0", 8))
    program = doubles.needing("libplugin.so", ["libcudnn.so.8"])
    (user.home / "libplugin.so").write_bytes(program)
    said = user.run("doctor", "--quick", "libplugin.so", venv)
    assert said.returncode == 1
    asked = said.stdout.partition("ask an administrator to run:")[2]
    assert f"ansible-playbook gpufleet.cuda.gpu --limit={os.uname().nodename} -e gpu_components=cudnn==8" in asked


def test_a_process_is_judged_with_its_own_variables_and_by_what_it_has_mapped(user):
    venv = healthy(user.home / "venv")
    doubles.write_tree(user.home / "old", cudnn("9.1.0.70"))
    old, library = user.home / "old/lib", venv / SITE / "torch/lib/libtorch_cuda.so"
    with running(venv, venv / CUDNN) as pid:
        said = user.run("doctor", "--quick", "--pid", pid, LD_LIBRARY_PATH=str(old))
    assert said.returncode == 0
    assert "libcudnn.so.9  9.3.0   9.3.0      as predicted" in said.stdout

    with running(venv, "libcudnn.so.9", LD_LIBRARY_PATH=str(old)) as pid:
        assert problems(user.host("doctor", "--quick", "--pid", pid)) == [("cudnn-older-than-build", "error")]

    with running(venv, old / "libcudnn.so.9") as pid:
        assert problems(user.host("doctor", "--quick", "--pid", pid)) == [("process-differs", "warning")]
    with running(venv, old / "libcudnn.so.9", library) as pid:
        host = user.host("doctor", "--quick", "--pid", pid)
    assert problems(host) == [("process-differs", "error")]
    assert "it has cuDNN 9.1.0, and torch 2.5.1" in host["findings"][0]["message"]
    (row,) = (it for it in host["process"]["libraries"] if it["soname"] == "libcudnn.so.9")
    assert (row["path"], row["predicted_path"]) == (f"{old}/libcudnn.so.9.1.0", f"{venv}/{CUDNN}")


def test_a_process_from_before_a_fix_is_told_to_restart(user):
    venv = shadowed(user.home / "venv")
    with running(venv, venv / CUDNN) as pid:
        assert user.run("fix", "--quick", venv, "--yes", "--when-busy=proceed").returncode == 0
        said = user.run("doctor", "--quick", "--pid", pid)
    assert "still has the cudnn that was replaced on disk" in said.stdout
    assert "restart it" in said.stdout


NOTEBOOK = """
import ctypes, os, sys, threading
sys.path += os.environ["WHERE"].split(":")
ctypes.CDLL(sys.argv[1])
import gpufleet
open("textwrap.py", "w").write("raise SystemExit('this is a file of the notebook')")
os.environ["LD_LIBRARY_PATH"] = sys.argv[2]
result = gpufleet.doctor(quick=True)
print(repr(result), threading.active_count(), "yaml" in sys.modules, os.getpid())
try:
    gpufleet.doctor("nowhere")
except gpufleet.GpuFleetError as error:
    print(error)
"""


def test_a_notebook_examines_its_own_kernel_from_outside(user):
    venv = shadowed(user.home / "venv")
    doubles.write_tree(user.home / "new", cudnn("9.3.0.75"))
    where = ":".join([user.variables["PYTHONPATH"], *(it for it in sys.path if it.endswith("site-packages"))])
    kernel = User(user.home, [venv / "bin/python", "-c", NOTEBOOK])
    *shown, summary, error = kernel.run(venv / CUDNN, user.home / "new/lib", WHERE=where).stdout.splitlines()
    assert summary.startswith("Diagnosis(ok=False, findings=['cudnn-older-than-build'")
    assert summary.split()[-3:-1] == ["1", "False"]
    assert f"Process {summary.split()[-1]} (python) has mapped:" in shown
    assert "LD_LIBRARY_PATH was changed after this process started" in shown[-1]
    assert "nowhere: No such file" in error
