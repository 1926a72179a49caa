"""`gpufleet check` on requirements, against an index on loopback whose wheels are doubles."""

import os
import signal
import subprocess

import pytest

from lab import checks, doubles, venvs
from lab.cache import CHECKOUT, run, tool
from lab.checks import answer, command, host, ids, write_report
from lab.facts import library, toolkit
from lab.index import Index

H100 = ("--gpu", "H100", "--driver", "580.95.05", "--python", "3.11")
OLD_DRIVER = ("--gpu", "H100", "--driver", "550.127.05", "--python", "3.11")


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    with Index(tmp_path_factory.mktemp("wheels")).served() as index:
        checks.publish_frameworks(index)
        yield index


@pytest.fixture(autouse=True)
def index(published, monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    variables = {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": published.url, "UV_DEFAULT_INDEX": published.url}
    for name, value in {**variables, "UV_NO_CONFIG": "1", "DOCKER_HOST": f"unix://{tmp_path}/none.sock"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    handler = signal.getsignal(signal.SIGTERM)
    published.bytes_sent = 0
    yield published
    signal.signal(signal.SIGTERM, handler)


def test_tensorflow_gets_torchs_older_cudnn_and_no_large_file_is_fetched(index):
    status, said = command("tensorflow==2.18.0", "torch==2.5.1", *H100)

    assert status == 1
    assert "TensorFlow 2.18.0 loads cuDNN 9.1.0 but was built with 9.3.0 [cudnn-older-than-build]" in said
    assert "  tensorflow==2.18.0 torch==2.7.1 nvidia-cuda-nvcc-cu12==12.5.82\n" in said
    assert "/venv" not in said
    assert index.bytes_sent < len(checks.LARGE) / 2


@pytest.mark.parametrize(
    ("torch", "gpu", "driver", "expected", "pins"),
    [
        ("2.14.1", "NVIDIA H100 80GB HBM3", "580", [], "torch==2.14.1"),
        ("2.14.1", "9.0", "550.127.05", ["driver-too-old"], "torch==2.10.0"),
        ("2.14.1", "Tesla V100-SXM2-16GB", "R580", ["gpu-unsupported"], "torch==2.10.0"),
        ("2.5.1", "b200", "580", ["gpu-unsupported"], "torch==2.10.0"),
        ("2.5.1", "rtx5090", "580", ["gpu-unsupported"], "torch==2.10.0"),
        ("2.14.1", "8xH100NVL", "580", [], "torch==2.14.1"),
        ("2.14.1", "sm_61", "580", ["gpu-unsupported"], "torch==2.7.1"),
    ],
)
def test_a_described_machine(torch, gpu, driver, expected, pins):
    checked = answer(f"torch=={torch}", "--gpu", gpu, "--driver", driver)

    assert (ids(checked["kinds"][0]), checked["pins"]) == (expected, [pins])


def test_open_requirements_say_what_to_install():
    assert "pip install torch==2.14.1 torchvision==0.29.0\n" in command("torch", "torchvision", *H100)[1]
    assert answer("torch", "torchvision", *OLD_DRIVER)["pins"] == ["torch==2.10.0", "torchvision==0.25.0"]


def test_the_extra_with_nvidias_wheels_is_offered_where_the_host_has_none():
    checked = answer("tensorflow", *H100)

    assert "library-missing" in ids(checked["kinds"][0])
    assert checked["pins"] == ["tensorflow[and-cuda]==2.18.0"]


def test_a_framework_for_the_cpu_is_offered_its_build_for_the_gpu(index):
    wheels = [f"nvidia-{row[1]}-cu12" for row in venvs.CUDA_12]
    wheels += ["nvidia-cudnn-cu12==9.3.0.75", "nvidia-cuda-nvcc-cu12", "nvidia-nvjitlink-cu12"]
    plugin = {name: it for name, it in venvs.jax("0.4.38", "9.1").items() if name.endswith(".so")}
    index.add("jax-cuda12-plugin", "0.4.38", wheels, plugin, checks.PLATFORM)
    index.add("jaxlib", "0.4.38")
    index.add("jax", "0.4.38", ["jaxlib==0.4.38", 'jax-cuda12-plugin==0.4.38; extra == "cuda12"'])
    checked = answer("jax", *OLD_DRIVER)

    assert (ids(checked["kinds"][0]), checked["pins"]) == (["cpu-build"], ["jax[cuda12]==0.4.38"])


def test_requirements_that_clash_are_named_and_others_offered():
    checked = answer("tensorflow[and-cuda]", "torch==2.5.1", *H100)

    assert "torch 2.5.1 requires nvidia-cudnn-cu12==9.1.0.70" in checked["kinds"][0]["findings"][0]["message"]
    assert "torch==2.7.1" in checked["pins"]


def test_an_nvjitlink_that_is_older_than_cusparse_is_found():
    (kind,) = answer("torch==2.5.1", "nvidia-nvjitlink-cu12==12.1.105", *H100)["kinds"]

    assert "lacks __nvJitLinkCreate_12_4" in kind["findings"][0]["message"]


def test_a_fleet_is_judged_by_kind_and_gets_one_set_of_pins(tmp_path):
    hosts = {f"new{number}": host("NVIDIA B200", "10.0", "580.95.05") for number in (1, 2, 3)}
    hosts |= {"old1": host("Tesla V100", "7.0", "535.216.03"), "down": None, "login": {**hosts["new1"], "gpus": []}}
    hosts["sick"] = hosts["new1"]
    fault = {"id": "gpu-unhealthy", "severity": "error", "subject": "0000:01", "message": "It is lost", "evidence": []}
    report = write_report(tmp_path / "report.json", hosts, {"sick": [fault]})
    checked = answer("torch", "--fleet", report)

    assert {tuple(kind["hosts"]): ids(kind) for kind in checked["kinds"]} == {
        ("new1", "new2", "new3"): [],
        ("old1",): ["driver-too-old", "gpu-unsupported"],
        ("sick",): ["gpu-unhealthy"],
    }
    assert checked["not_judged"]["hosts"] == {"down": "never reached", "login": "no GPU"}
    assert checked["pins"] == ["torch==2.10.0"]
    assert "  --limit new1,new2,new3\n" in command("torch", "--fleet", tmp_path)[1]


@pytest.mark.parametrize(
    ("other", "limit"),
    [
        (host("P100", "6.0", "580.95.05"), "torch 2.10.0 has no code for the P100"),
        (host("A100", "8.0", "580.95.05", glibc="2.17"), "torch 2.10.0 has no wheel for x86_64 and glibc 2.17"),
    ],
)
def test_the_two_limits_that_clash_are_named(tmp_path, other, limit):
    report = write_report(tmp_path / "report.json", {"new": host("B200", "10.0", "580.95.05"), "old": other})
    checked = answer("torch==2.14.1", "--fleet", report)

    assert checked["pins"] == []
    assert [it["hosts"] for it in checked["clash"]] == [["old"], ["new"]]
    assert limit.partition(" has ")[2] in checked["clash"][0]["limit"]
    assert "B200" in checked["clash"][1]["limit"]


def test_each_hosts_own_libraries_count_and_not_this_machines(tmp_path):
    def with_cudnn(version, **others):
        versions = {"cudart": "12.5.82", "cublas": "12.5.3", "cufft": "11.2.3", "cusolver": "11.6.3", "cudnn": version}
        rows = [library(name, it) for name, it in {**versions, "cusparse": "12.5.1"}.items()]
        rows.append(library("nvjitlink", "12.5.82", soname="libnvJitLink.so.12"))
        rows = [{**row, "path": f"/usr/local/cuda/lib64/{row['soname']}", **others} for row in rows]
        return host(
            "A100", "8.0", "550.127.05", libraries=rows, toolkits=[toolkit("12.5")], xla_roots=["/usr/local/cuda-12.5"]
        )

    hosts = {"bare": host("A100", "8.0", "550.127.05"), "old": with_cudnn("9.1.0"), "right": with_cudnn("9.3.0")}
    hosts |= {"hidden": with_cudnn("9.3.0", on_loader_path=False), "profile": with_cudnn("9.3.0", on_loader_path=False)}
    hosts["profile"]["system"]["library_path"] = [
        {"path": "/usr/local/cuda/lib64", "set_in": None, "driver_stub": None}
    ]
    checked = answer("tensorflow", "--fleet", write_report(tmp_path / "report.json", hosts))

    assert {name: ids(kind) for kind in checked["kinds"] for name in kind["hosts"]} == {
        "bare": ["jit-incomplete", "library-missing"],
        "old": ["cudnn-older-than-build"],
        "hidden": ["library-unreachable"],
        "profile": [],
        "right": [],
    }


def test_a_report_of_the_first_release_is_read():
    checked = answer("torch==2.14.1", "--fleet", CHECKOUT / "tests/unit/controller/report-0.1.json")

    assert [ids(kind) for kind in checked["kinds"]] == [["driver-too-old"]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_requirements_files_as_people_save_them(tmp_path, index, monkeypatch, encoding):
    monkeypatch.setenv("PIP_INDEX_URL", (tmp_path / "nowhere").as_uri())
    monkeypatch.setenv("OUR_INDEX", index.url)
    top = "# Tür\n--index ${OUR_INDEX}\n-rsub/base.txt  # more\n-e .\n"
    top += "compiled\nprivate==1\nfor-windows; os_name == 'nt'\n"
    base = f"--constraint=limits.txt\nTorch>=2 \\\n    --hash=sha256:{'0' * 64}\n    # via us\n"
    files = {"requirements.txt": top, "sub/base.txt": base, "sub/limits.txt": "torch<2.8"}
    doubles.write_tree(tmp_path, {name: text.replace("\n", "\r\n").encode(encoding) for name, text in files.items()})
    checked = answer("requirements.txt", *H100)

    assert checked["kinds"][0]["packages"] == {"torch": "2.7.1"}
    assert sorted(checked["not_judged"]["packages"]) == [".", "compiled", "private==1"]


def test_a_frozen_list_is_told_which_pins_must_move_or_go(tmp_path):
    frozen = "plain==1.0 torch==2.14.1 torchvision==0.29.0 nvidia-cudnn-cu13==9.24.0.43 nvidia-cublas==13.0.96"
    (tmp_path / "frozen.txt").write_text(frozen.replace(" ", "\n"))
    checked = answer("frozen.txt", *OLD_DRIVER)

    assert checked["pins"] == ["torch==2.10.0", "torchvision==0.25.0"]
    assert checked["drop"] == ["nvidia-cudnn-cu13", "nvidia-cublas"]


PROJECT = """
[project]
name = "ours"
version = "1"
requires-python = ">=3.11,<3.13"
dependencies = ["plain", "for-windows; sys_platform == 'win32'"]
[project.optional-dependencies]
new = ["torch==2.14.1; sys_platform == 'linux'", "torchvision; sys_platform == 'linux'"]
old = ["torch==2.5.1; sys_platform == 'linux'"]
[tool.uv]
conflicts = [[{extra = "new"}, {extra = "old"}]]
"""


@pytest.mark.parametrize("file", ["pyproject.toml", "uv.lock", "pylock.toml"])
def test_a_project_and_the_locks_that_uv_writes_for_it(tmp_path, file):
    (tmp_path / "pyproject.toml").write_text(PROJECT)
    uv = (tool("uv"), "--no-cache", "--no-python-downloads")
    variables = {name: value for name, value in os.environ.items() if name != "UV_NO_CONFIG"}
    run(*uv, "export", "--extra", "new", "--no-emit-project", "--output-file", "pylock.toml", env=variables)
    extra = () if file == "pylock.toml" else ("--extra", "new")
    checked = answer(file, *extra, *OLD_DRIVER)

    assert ids(checked["kinds"][0]) == ["driver-too-old"]
    assert checked["pins"] == ["torch==2.10.0", "torchvision==0.25.0"]
    if extra:
        assert answer(file, "--extra", "old", *OLD_DRIVER)["kinds"][0]["packages"] == {"torch": "2.5.1"}
        assert "--extra adds one: new, old" in command(file, *H100)[1]
    assert command(file, "--gpu", "H100", "--python", "3.9")[0] == 2


@pytest.mark.parametrize("groups", ["", 'groups = ["main"]'])
def test_a_poetry_lock_that_lacks_nvidias_wheels(tmp_path, groups):
    """Poetry has written such locks for torch. They install, and then torch does not import."""
    (tmp_path / "poetry.lock").write_text(f"""
        [[package]]
        name = "torch"
        version = "2.5.1"
        {groups}
        files = [{{file = "torch-2.5.1-{checks.PLATFORM}.whl", hash = "sha256:0"}}]
        dependencies.for-windows = {{version = "*", markers = "sys_platform == 'win32'"}}
        [[package]]
        name = "for-windows"
        version = "1.0"
        {groups and groups + chr(10) + '''markers = {main = "sys_platform == 'win32'"}'''}
        files = [{{file = "for_windows-1.0-py3-none-win_amd64.whl", hash = "sha256:0"}}]
        [metadata]
        lock-version = "2.0"
        python-versions = "^3.10"
    """)

    assert ids(answer("poetry.lock", *H100)["kinds"][0]) == ["library-missing"]


@pytest.mark.parametrize("project", ["[tool.ruff]", "[project]\nname = 'a'", "[project]\ndynamic = ['dependencies']"])
def test_a_projects_folder_is_not_taken_for_a_package_or_an_image(tmp_path, project):
    files = {"pyproject.toml": project, "requirements.txt": "torch==2.5.1", "etc/a.conf": "", "lib/a.py": ""}
    doubles.write_tree(tmp_path / "plain", files)
    (tmp_path / "torch").mkdir()

    assert answer("plain", *H100)["kinds"][0]["packages"] == {"torch": "2.5.1"}
    assert answer("torch", *H100)["kinds"][0]["packages"] == {"torch": "2.14.1"}


@pytest.mark.parametrize("file", ["pyproject.toml", "uv.lock"])
@pytest.mark.parametrize(
    ("dependency", "settings", "torch"),
    [
        ("plain", "default-groups = ['gpu']", "2.7.1"),
        ("plain", "default-groups = 'all'", "2.7.1"),
        ("torchvision", """override-dependencies = ["torch; sys_platform == 'never'"]""", None),
        ("torch", """override-dependencies = ["torch<2.6; os_name != 'nt'", "torch>2.6; os_name == 'nt'"]""", "2.5.1"),
        ("torch", """sources.torch = [{url = "OLD_WHEEL", marker = "sys_platform == 'linux'"}]""", "2.5.1"),
        (
            "torch>2.6; os_name != 'nt'",
            """sources.torch = [{url = "OLD_WHEEL", marker = "os_name == 'nt'"}]""",
            "2.14.1",
        ),
    ],
)
def test_a_project_gets_what_uv_would_install(tmp_path, index, file, dependency, settings, torch):
    wheel = index.url.replace("/simple", f"/files/torch-2.5.1-{checks.PLATFORM}.whl")
    (tmp_path / "pyproject.toml").write_text(f"""
        project = {{name = "ours", version = "1", requires-python = ">=3.11", dependencies = ["{dependency}"]}}
        dependency-groups.gpu = {["torch==2.7.1"] if dependency == "plain" else []}
        [tool.uv]
        {settings.replace("OLD_WHEEL", wheel)}
    """)
    if file == "uv.lock":
        variables = {name: value for name, value in os.environ.items() if name != "UV_NO_CONFIG"}
        run(tool("uv"), "--no-cache", "--no-python-downloads", "lock", env=variables)

    assert answer(file, *H100)["kinds"][0]["packages"].get("torch") == torch


def test_poetry_1_does_not_lock_the_platform_of_a_projects_own_dependency(tmp_path):
    (tmp_path / "poetry.lock").write_text(f"""
        package = [
            {{name = "for-windows", version = "1.0", files = [{{file = "for_windows-1.0-py3-none-win_amd64.whl"}}]}},
            {{name = "torch", version = "2.5.1", files = [{{file = "torch-2.5.1-{checks.PLATFORM}.whl"}}]}},
            {{name = "torch", version = "2.7.1", files = [{{file = "torch-2.7.1-py3-none-macosx_11_0_arm64.whl"}}]}},
        ]
        metadata.lock-version = "2.0"
    """)

    assert answer("poetry.lock", *H100)["kinds"][0]["packages"] == {"torch": "2.5.1"}


def test_what_could_not_be_read_is_neither_passed_nor_recommended():
    status, said = command("compiled", *H100)

    assert (status, said.splitlines()[3].split(None, 2)) == (0, ["H100", "580.95.05", "not judged"])
    assert "pip install" not in said


def test_no_part_of_a_password_with_a_slash_is_shown(monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", "http://me:first/second@127.0.0.1:1/simple")

    assert command("plain", *H100) == (
        2,
        "gpufleet: The URL of an index or a wheel has no valid server and port. In a password, write / as %2F.\n",
    )


@pytest.mark.parametrize(
    ("root", "member"),
    [
        ("project = {name = 'ours', version = '1'}", "['torch==2.5.1']"),
        ("dependency-groups.dev = ['torch==2.5.1']", "['plain']"),
    ],
)
def test_the_lock_of_a_workspace_is_checked_whole(tmp_path, root, member):
    files = {
        "pyproject.toml": f"{root}\ntool.uv.workspace.members = ['train']",
        "train/pyproject.toml": f"project = {{name = 'train', version = '1', dependencies = {member}}}",
    }
    doubles.write_tree(tmp_path, files)
    variables = {name: value for name, value in os.environ.items() if name != "UV_NO_CONFIG"}
    run(tool("uv"), "--no-cache", "--no-python-downloads", "lock", env=variables)

    assert answer("uv.lock", "--gpu", "H100")["kinds"][0]["packages"] == {"torch": "2.5.1"}


@pytest.mark.parametrize(
    ("file", "content", "words", "cause"),
    [
        ("uv.lock", "version = 1\n[[package]\n", (), "is not valid TOML"),
        ("uv.lock", "", (), "is not a whole uv.lock"),
        ("uv.lock", "version = 1\nrequires-python = ''\n[[package]]\nname = 'a'\n", (), "an entry lacks 'source'"),
        ("uv.lock", "version = 9\nrequires-python = ''\npackage = []\n", (), "format 9, which is too new"),
        ("uv.lock", "<<<<<<< HEAD\n", (), "unfinished merge"),
        ("pylock.toml", "lock-version = '1.0'\npackages = 3\n", (), "is damaged"),
        ("pyproject.toml", "[tool.poetry]\n", (), "Give its poetry.lock"),
        ("pyproject.toml", "[project]\ndependencies = 3\n", (), "is damaged"),
        ("pyproject.toml", "[project]\n", ("--extra", "gpu"), "no extra or group named gpu"),
        ("requirements.txt", "plain\ntorch=2.5\n", (), "line 2: 'torch=2.5' is not a requirement"),
        ("requirements.txt", "-r requirements.txt\n", (), "includes itself"),
        ("requirements.txt", "-r gone.txt\n", (), "gone.txt cannot be read"),
        ("requirements.txt", "plain\njax-cuda13-plugin\n", (), "has no project jax-cuda13-plugin"),
        ("pyproject.toml", "[project]\n[tool.poetry.dependencies]\ntorch = '*'\n", (), "Give its poetry.lock"),
        ("pyproject.toml", "[project]\n[[tool.pdm.source]]\nname = 'cu'\n", (), "under [tool.pdm]"),
        ("requirements.txt", "plain; python_version ~= '3'\n", (), "has no meaning"),
        ("requirements.txt", "-i http://[::1/simple\nplain\n", (), "no valid server and port"),
        ("torch", None, ("--gpu", "12.4"), "is a version of CUDA"),
        ("torch", None, ("--gpu", "H100 V100"), "names several models"),
        ("uv.lock", "version = 1\nrequires-python = ''\npackage = []\nmanifest = {}\n", (), "no entry for the project"),
        ("environment.yml", "name: a\n", (), "a format that is not read"),
        ("image.tar", "\0\1\2", (), "not a text file"),
        ("uv.lock", None, (), "There is no file uv.lock"),
        ("torhc", None, (), "has no project torhc"),
        ("torch", None, ("--gpu", "Z9000"), "no model that is known"),
        ("torch", None, ("--driver", "12.4"), "not a driver's version"),
        ("torch", None, ("--fleet", "report.json"), "Leave out --gpu"),
    ],
)
def test_bad_input_is_explained(tmp_path, file, content, words, cause):
    if content is not None:
        (tmp_path / file).write_text(content)
    status, said = command(file, "--gpu", "A100", *words)

    assert status == 2
    assert cause in said


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"schema": 1, "ho', "not valid JSON"),
        ("[]", "not a report"),
        ('{"schema": 2, "hosts": {}}', "Upgrade gpufleet"),
        ('{"schema": 1, "hosts": {"a": {"facts": {"os": 1}}}}', "is damaged"),
        ('{"schema": 1, "hosts": {"a": {"facts": null}}}', "no host with a GPU"),
    ],
)
def test_a_bad_report_is_explained(tmp_path, content, cause):
    (tmp_path / "report.json").write_text(content)
    status, said = command("torch", "--fleet", "report.json")

    assert status == 2
    assert cause in said


def test_names_in_a_wheel_or_a_report_write_nothing_outside(tmp_path, monkeypatch):
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temp"))
    outside = f"{'../' * 20}{tmp_path}/escaped"
    files = {f"{outside}/libcudnn.so.9": "", f"{tmp_path}/escaped/libcublas.so.12": ""}
    wheel = Index(tmp_path / "own").add("nvidia-odd", "1", files=files, tag=checks.PLATFORM)
    rows = [library("cudnn", "9.3.0", path=f"/{outside}/libcudnn.so.9")]
    facts = host(
        "A100", "8.0", "550.127.05", libraries=rows, toolkits=[{**toolkit("12.4"), "path": f"{tmp_path}/escaped"}]
    )
    answer(wheel, "--fleet", write_report(tmp_path / "report.json", {"a": facts}))

    assert sorted(path.name for path in tmp_path.iterdir()) == ["own", "report.json", "temp"]
    assert list((tmp_path / "temp").iterdir()) == []


def test_the_hook_is_given_the_files_that_the_command_reads():
    hook = (CHECKOUT / ".pre-commit-hooks.yaml").read_text()
    pattern = hook.partition("files: ")[2].splitlines()[0]
    taken = ["uv.lock", "a/poetry.lock", "pylock.gpu.toml", "requirements-dev.txt", "requirements/gpu.txt"]
    names = "\n".join([*taken, "pyproject.toml", "Cargo.lock", "notes.txt"])

    assert (
        subprocess.run(["grep", "-E", pattern], input=names, capture_output=True, text=True, check=True).stdout.split()
        == taken
    )


def test_a_requirements_file_may_be_named_as_for_pip(tmp_path):
    (tmp_path / "requirements.txt").write_text("torch==2.14.1\n")
    plain = command("requirements.txt", *OLD_DRIVER)
    assert command("-r", "requirements.txt", *OLD_DRIVER) == plain
    assert "[driver-too-old]" in plain[1]
