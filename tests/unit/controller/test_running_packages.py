"""`gpufleet doctor`, `run` and `explain` on made-up packages, under the real Python and the real loader."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._loader.log import LoaderLog, variables_to_log_in
from lab import doubles, gpu, installer, venvs
from lab.doctor import User
from lab.doubles import Link, needing, shared_object
from lab.playbooks import validate
from lab.venvs import SITE, distribution

PYTHON = os.path.realpath(sys.executable)
NAMES_THE_DRIVER = shared_object("_core.so", 'const char *driver = "libcuda.so.1";')
OPEN = "import ctypes, os; ctypes.CDLL(os.path.dirname(__file__) + '/{}')\n"


@pytest.fixture
def user(tmp_path):
    return User(tmp_path / "home")


def package(name, code="", files=(), requires=(), version="1.0"):
    """An unknown package, whose only tie to the GPU is a name in its native code."""
    own = {f"{name}/__init__.py": code + "\n", f"{name}/_core.so": NAMES_THE_DRIVER}
    return distribution(
        name, version, {**own, **{f"{name}/{it}": content for it, content in dict(files).items()}}, requires
    )


def environment(user, *packages):
    files = {**venvs.venv(*packages), "bin/python": Link(PYTHON), "bin/activate": "# activate\n"}
    venv = doubles.write_tree(user.home / "venv", {**files, "pyvenv.cfg": f"home = {os.path.dirname(PYTHON)}\n"})
    user.variables["VIRTUAL_ENV"] = str(venv)
    return venv


def errors(user, **variables):
    return [it for it in user.host("doctor", **variables)["findings"] if it["severity"] == "error"]


def test_gpu_packages_are_found_by_evidence_and_only_a_run_clears_them(user):
    crash = "raise SystemExit('this is no GPU package')"
    venv = environment(
        user,
        package("named"),
        distribution("linked", "2.0", {"linked/__init__.py": "\n", "linked/a.so": needing("a.so", ["libcuda.so.1"])}),
        distribution("On-Top", "3.0", {"space/on_top/__init__.py": "\n", "tests/__init__.py": crash}, ["torch"]),
        distribution("plain", "4.0", {"plain/__init__.py": crash}, ['torch; extra == "gpu"', "named"]),
    )
    before = sorted(venv.rglob("*"))
    read, ran = user.host("doctor", "--quick"), user.run("doctor", "--json")
    assert [(it["package"], it["version"]) for it in read["not_run"]] == [
        ("linked", "2.0"),
        ("on-top", "3.0"),
        ("named", "1.0"),
    ]
    assert (read["checks"], ran.returncode) == ([], 0)
    validate(json.loads(ran.stdout))
    said = user.run("doctor").stdout
    assert "on-top 3.0  imports  it was given no work" in said
    assert "works" not in said
    assert user.host("doctor")["not_run"] == []
    assert sorted(venv.rglob("*")) == before


def test_a_package_runs_with_the_jobs_variables_and_leaves_nothing_in_the_home(user):
    environment(user, package("kernels", "import os; open(os.path.expanduser('~/cache'), 'w'); os.environ['CUDA_X']"))
    assert [user.run("doctor", **variables).returncode for variables in ({"CUDA_X": "1"}, {})] == [0, 1]
    assert not (user.home / "cache").exists()


def test_an_optional_plugin_raises_no_alarm_and_a_linked_library_is_named(user):
    optional = "import ctypes\ntry: ctypes.CDLL('libplugin.so.3')\nexcept OSError: pass\n"
    environment(user, package("video", optional))
    assert errors(user) == []
    vague = f"try:\n    {OPEN.format('codec.so')}except OSError:\n    raise RuntimeError('no decoder') from None"
    environment(user, package("video", optional + vague, {"codec.so": needing("codec.so", ["libavutil.so.99"])}))
    (finding,) = errors(user)
    assert (finding["id"], finding["evidence"][0]) == (
        "run-failed",
        "error  while importing video: RuntimeError: no decoder",
    )
    assert [it.split()[1] for it in finding["evidence"] if it.startswith("lacks")] == ["libavutil.so.99,"]


def test_a_failure_names_the_requirement_the_file_or_the_variable_behind_it(user):
    def helper(version, code):
        return distribution("helper", version, {"helper.py": code})

    def evidence_and_fix(**variables):
        (finding,) = errors(user, **variables)
        return "\n".join(finding["evidence"]), finding["fix"]

    user_of_it = package("top", "import helper; helper.new", requires=["helper>=2", 'gone; sys_platform == "win32"'])
    venv = environment(user, user_of_it)
    evidence, fix = evidence_and_fix()
    assert "needs  top 1.0: helper>=2, but it is not installed" in evidence
    assert (fix, "gone" in evidence, "no fix " in evidence) == (None, False, True)  # the index has no such package
    installer.publish(user.wheels, helper("2.1", "new = 1\n"))
    assert evidence_and_fix()[1] == f"{venv}/bin/pip install helper==2.1"

    environment(user, helper("1.5", "old = 1\n"))
    assert "but helper 1.5 is installed" in evidence_and_fix()[0]

    shutil.rmtree(venv / SITE / "helper-1.5.dist-info")
    environment(user, helper("2.0", "import os\nassert os.environ.get('XLA_FLAGS') != '--bad'\nnew = 1\n"))
    assert errors(user) == []
    harmless = {f"CUDA_{number}": "1" for number in range(9)}
    evidence, fix = evidence_and_fix(**harmless, XLA_FLAGS="--bad")
    assert ("set    XLA_FLAGS;" in evidence, "in     helper 2.0" in evidence, fix) == (True, True, "unset XLA_FLAGS")

    doubles.write_tree(user.home, {"other/helper.py": ""})
    assert (
        f"uses   {user.home}/other/helper.py"
        in evidence_and_fix(PYTHONPATH=f"{user.home}/other:{user.variables['PYTHONPATH']}")[0]
    )

    installer.publish(user.wheels, helper("2.0", "new = 1\n"))
    (venv / SITE / "helper.py").write_text("import os\n")
    evidence, fix = evidence_and_fix()
    assert "helper.py of helper 2.0 has 10 bytes, and was installed with 64" in evidence
    assert "--force-reinstall" in fix


@pytest.mark.parametrize(("asked", "fix"), [("plugin", None), ("plugin[ Old_Api ]", "pip install helper==1.0")])
def test_a_dependencys_extra_counts_only_where_it_is_asked_for(user, asked, fix):
    venv = environment(
        user,
        package("top", "raise ValueError('helper is not well')", requires=[asked, "helper"]),
        distribution("plugin", "1.0", {"plugin.py": "\n"}, ['helper<2; extra == "old-api"']),
        distribution("helper", "2.0", {"helper.py": "\n"}),
    )
    installer.publish(user.wheels, distribution("helper", "1.0", {"helper.py": "\n"}))
    (finding,) = errors(user)
    assert finding["fix"] == (fix and f"{venv}/bin/{fix}")
    assert any(it.startswith("needs") for it in finding["evidence"]) == bool(fix)


def test_an_extras_package_is_offered_only_where_the_import_asks_for_it(user):
    requires = ['top-kernels==2; extra == "gpu"', 'top; extra == "all"', 'kernels; extra == "other"']
    venv = environment(user, package("top", "import top_kernels", requires=requires))
    for name in ("top-kernels", "kernels"):
        installer.publish(user.wheels, distribution(name, "2", {f"{name.replace('-', '_')}.py": "\n"}))
    assert [it["fix"] for it in errors(user)] == [f"{venv}/bin/pip install top-kernels==2"]


def test_an_extra_is_no_reason_to_replace_a_framework(user):
    def onnxruntime(version):
        return distribution("onnxruntime", version, {"onnxruntime/__init__.py": "\n"})

    top = package("top", "raise ValueError('onnxruntime was here')", requires=['onnxruntime<1.20; extra == "onnx"'])
    environment(user, top, onnxruntime("1.23.0"))
    installer.publish(user.wheels, onnxruntime("1.19.0"))
    (finding,) = (it for it in errors(user) if it["message"].startswith("top"))
    assert finding["fix"] is None
    assert "needs  top 1.0: onnxruntime<1.20, but onnxruntime 1.23.0 is installed" in finding["evidence"]


def test_a_variable_that_only_leads_to_the_package_is_not_blamed(user):
    environment(user, package("sound"))
    doubles.write_tree(user.home / "extra", package("top", "raise ValueError('it is broken')"))
    (finding,) = errors(user, PYTHONPATH=f"{user.home}/extra:{user.variables['PYTHONPATH']}")
    assert (finding["fix"], [it for it in finding["evidence"] if it.startswith("set")]) == (None, [])


def test_the_model_explains_a_failure_and_a_run_overrules_the_model(user):
    files = {"ops.so": needing("ops.so", ["libcudart.so.12"]), "_core.so": shared_object("_core.so")}
    runtime = doubles.write_tree(user.home / "runtime", {"libcudart.so.12": shared_object("libcudart.so.12")})
    environment(user, package("ops", OPEN.format("ops.so"), files), venvs.cudnn_wheel("9.1.0.70"))
    (finding,) = errors(user)
    assert finding["key"] == next(
        it["key"] for it in user.host("doctor", "--quick")["findings"] if it["severity"] == "error"
    )
    assert "run    ops 1.0 fails while importing ops: OSError: libcudart.so.12" in finding["evidence"][-2]

    environment(
        user,
        package("ops", f"import ctypes; ctypes.CDLL('{runtime}/libcudart.so.12')\n" + OPEN.format("ops.so"), files),
    )
    assert [user.run("doctor", *words).returncode for words in (["--quick"], [])] == [1, 0]


def test_a_hang_ends_at_the_time_limit_and_ctrl_c_ends_the_package(user):
    environment(
        user,
        package("stuck", "import os, time\nopen(os.environ['CUDA_PID'], 'w').write(str(os.getpid()))\ntime.sleep(600)"),
    )
    note = user.home / "pid"
    said = user.run("doctor", "--timeout", "2", CUDA_PID=str(note))
    assert said.returncode == 1
    assert "stuck 1.0  fails   while importing stuck, the process did not finish in time" in said.stdout
    assert "is not a number of seconds" in user.run("doctor", "--timeout", "5m").stderr

    note.write_text("")
    with subprocess.Popen([*user.program, "doctor"], env={**user.variables, "CUDA_PID": str(note)}) as doctor:
        while not note.read_text() and doctor.poll() is None:
            time.sleep(0.05)
        doctor.send_signal(signal.SIGTERM)
    assert (doctor.returncode, os.path.exists(f"/proc/{note.read_text()}")) == (130, False)


def test_the_report_for_a_ticket_has_no_names_and_stays_text(user):
    host = os.uname().nodename
    message = f"``` /scratch/carol/data on {host} in {user.home}/runs and /home/dave/lib, /data/nobody/bin"
    environment(user, package("broken", f"raise OSError({message!r})"))
    said = user.run("doctor", "--markdown", USER="carol")
    assert said.returncode == 1
    assert said.stdout.startswith("### gpufleet doctor\n\n````text\n")
    assert "``` /scratch/<user>/data on <host> in ~/runs and /home/<user>/lib, /data/<user>/bin" in said.stdout
    assert "broken 1.0 in <environment> fails while importing broken [run-failed]" in said.stdout
    assert [name for name in (str(user.home), "carol", "dave") if name in said.stdout] == []


# A double of NCCL that sums on the heap, and has no other transport than shared memory.
NCCL = """
char *getenv(const char *);
long write(int, const void *, unsigned long);
static float *buffers[8];
static unsigned long length;
int ncclCommInitAll(long *comms, int count) {
    while (count--) comms[count] = count;
    if (getenv("NCCL_NO_SHM")) write(1, "NCCL WARN Error while creating shared memory segment\\n", 53);
    return getenv("NCCL_NO_SHM") ? 2 : 0;
}
const char *ncclGetErrorString(void) { return "unhandled system error"; }
int ncclGroupStart(void) { return 0; }
int ncclAllReduce(float *from, float *to, unsigned long count, int type, int op, long rank) {
    buffers[rank] = to, length = count;
    return type != 7 || op;
}
int ncclGroupEnd(void) {
    while (length--) buffers[0][length] = buffers[1][length] = buffers[0][length] + buffers[1][length] + OFF;
    return 0;
}
"""


@pytest.mark.parametrize(
    ("off", "variables", "result"),
    [
        (0, {}, "works   sums on 2 GPUs"),
        (0, {"CUDA_VISIBLE_DEVICES": "1"}, "not run  it takes two GPUs that are free"),
        (1, {}, "fails   while summing on 2 GPUs: ArithmeticError: wrong numbers"),
        (0, {"NCCL_NO_SHM": "1"}, "fails   while summing on 2 GPUs: RuntimeError: ncclCommInitAll: unhandled system"),
    ],
)
def test_an_all_reduce_goes_through_the_frameworks_own_nccl(user, off, variables, result):
    nccl = venvs.wheel(
        "nccl-cu12", "2.21.5", "nccl", {"lib/libnccl.so.2": shared_object("libnccl.so.2", NCCL, f"-DOFF={off}")}
    )
    linked = needing("libtorch_cuda.so", ["libnccl.so.2"], "", "-Wl,-rpath,$ORIGIN/../../nvidia/nccl/lib")
    environment(user, {**venvs.torch("2.5.1", "9.1.0.70"), "torch/lib/libtorch_cuda.so": linked}, nccl)
    driver = doubles.write_tree(user.home / "driver", gpu.driver(gpus=2))
    (driver / "bin/nvidia-smi").chmod(0o755)
    said = user.run("doctor", PATH=f"{driver}/bin:/usr/bin:/bin", LD_LIBRARY_PATH=f"{driver}/lib", **variables).stdout
    assert " ".join(f"NCCL 2.21.5 {result}".split()) in " ".join(said.split())
    assert ("it logged: NCCL WARN Error while creating shared memory" in said) == ("NCCL_NO_SHM" in variables)


def test_the_loaders_log_tells_a_fault_from_a_harmless_try(tmp_path):
    provider = shared_object("libold.so.1", "int older;")
    files = {
        "libold.so.1": provider,
        "user.so": venvs.using("user.so", "newer", shared_object("libold.so.1", "int newer;"), "-Wl,-rpath,$ORIGIN"),
        "needs.so": needing("needs.so", ["libgone.so.2"]),
    }
    doubles.write_tree(tmp_path, files)
    program = """
import contextlib, ctypes, sys
for name in ("libold.so.7", "libplugin.so", *sys.argv[1:]):
    with contextlib.suppress(OSError, AttributeError):
        ctypes.CDLL(name).an_optional_function
ctypes.CDLL("libm.so.6")
"""
    subprocess.run(
        [PYTHON, "-c", program, *(tmp_path / it for it in files)], env=variables_to_log_in(str(tmp_path)), check=True
    )
    log = LoaderLog.in_folder(str(tmp_path))
    assert [(it.name, it.is_linked) for it in log.not_found()] == [("libplugin.so", False), ("libgone.so.2", True)]
    assert log.not_found()[1].by == f"{tmp_path}/needs.so"
    assert log.errors == [f"{tmp_path}/user.so: error: symbol lookup error: undefined symbol: newer"]


def test_run_passes_on_the_streams_and_the_status_and_explains_a_childs_failure(user):
    said = user.run("run", "--", "sh", "-c", "cat; echo warned >&2; exit 7", typed="typed")
    assert (said.returncode, said.stdout) == (7, "typed")
    assert (
        said.stderr == "warned\ngpufleet: the command ended with status 7, and no library that it needs was missing.\n"
    )
    assert [user.run("run", *words).returncode for words in (["sh", "-c", "kill -9 $$"], ["--", "gone"], [])] == [
        137,
        127,
        2,
    ]

    late = "import ctypes\ndef train(): ctypes.CDLL('libcudnn.so.9')\n"
    venv = environment(user, package("model", OPEN.format("_core.so") + late), venvs.cudnn_wheel("9.1.0.70"))
    said = user.run("run", "--", "sh", "-c", f"{venv}/bin/python -B -c 'import model; model.train()' 2>/dev/null")
    assert (said.returncode, said.stdout) == (1, "")
    assert "could not load:\n  libcudnn.so.9, for " in said.stderr
    assert f"export LD_LIBRARY_PATH={venv}/{SITE}/nvidia/cudnn/lib" in said.stderr


def test_run_says_when_a_program_ends_well_without_the_gpu(user):
    driver = doubles.write_tree(user.home / "driver", gpu.driver())
    (driver / "bin/nvidia-smi").chmod(0o755)
    with_gpu = {"PATH": f"{driver}/bin:/usr/bin:/bin", "LD_LIBRARY_PATH": f"{driver}/lib"}
    for code, is_on_cpu in (("pass", True), ("import ctypes; ctypes.CDLL('libcuda.so.1')", False)):
        said = user.run("run", "--", PYTHON, "-c", code, **with_gpu)
        assert (said.returncode, "it did not use the GPU" in said.stderr) == (0, is_on_cpu)


def test_explain_takes_a_message_as_people_paste_it_and_checks_this_machine(user):
    venv = environment(user, venvs.cuda_wheels(), *venvs.shadowed_tensorflow())
    message = (
        "E0000 cuda_dnn.cc:522] Loaded runtime CuDNN library: 9.1.0 but source\r\n  was compiled with: \x1b[31m9.3.0."
    )
    (user.home / "job.log").write_bytes(f"epoch 1\r\n{message}".encode("utf-16"))
    for words, typed in (([message], ""), (message.split(), ""), (["job.log"], ""), (["-"], message)):
        said = user.run("explain", *words, typed=typed)
        assert said.returncode == 1
        assert said.stdout.startswith("cudnn-older-than-build: ")
        assert "pip install --no-deps nvidia-cudnn-cu12==9.3.0.75" in said.stdout

    del user.variables["VIRTUAL_ENV"]
    assert user.run("explain", f'File "{venv}/{SITE}/keras/a.py", line 1\n{message}').returncode == 1
    said = user.run("explain", "RuntimeError: CUDA error: no kernel image is available for execution on the device")
    assert (said.returncode, "do not show that fault" in said.stdout) == (0, True)
    assert [user.run("explain", text).returncode for text in ("it is slow", "gone.log", "")] == [2, 2, 2]


def test_a_package_that_was_brought_along_is_a_warning_and_a_part_of_a_framework_is_not_run(user):
    broken = "raise ImportError('not on its own')"
    fragment = distribution(
        "fragment", "1.0", {"deep/in/other/part.py": broken, "deep/in/other/a.so": NAMES_THE_DRIVER}
    )
    environment(user, package("server", requires=["codec"]), package("codec", broken), fragment)
    assert [(it["id"], it["severity"]) for it in user.host("doctor")["findings"]] == [("run-failed", "warning")]
    environment(user, distribution("onnxruntime", "1.20.0", {}, ["codec"]))
    assert [it["package"] for it in user.host("doctor", "--quick")["not_run"]] == ["onnxruntime", "server"]


def test_an_environment_that_may_not_be_run_does_not_pass(user):
    venv = environment(user, package("open"))
    (venv / SITE / "open/__init__.py").chmod(0o666)
    del user.variables["VIRTUAL_ENV"]
    said = user.run("doctor", venv)
    assert (said.returncode, user.run("doctor", "--quick", venv).returncode) == (2, 0)
    assert f"another user can change {venv}/{SITE}/open/__init__.py" in said.stdout
