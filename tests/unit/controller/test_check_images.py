"""`gpufleet check` on unpacked images, whose libraries are doubles."""

import io
import os
import signal
import subprocess
import sys
import tarfile

import pytest

from ansible_collections.gpufleet.cuda.plugins.plugin_utils._check.images import unpack
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._check.root import Root
from lab import doubles, venvs
from lab.cache import CHECKOUT
from lab.cases import Host
from lab.checks import answer, command, host, ids, write_report
from lab.doubles import Link
from lab.venvs import VENV

A100 = ("--gpu", "A100", "--driver", "550.127.05")
REQUIRE = "cuda>=12.6 brand=tesla,driver>=470,driver<471 brand=nvidia,driver>=535,driver<536"


@pytest.fixture
def image(tmp_path):
    made = Host(tmp_path / "root")
    made.write({"bin/sh": doubles.compile_c("int main(void) { return 0; }")})
    handler = signal.getsignal(signal.SIGTERM)
    yield made
    signal.signal(signal.SIGTERM, handler)


def with_torch(image, cuda="12.4"):
    image.write(
        venvs.venv(venvs.torch("2.5.1", "9.1.0.70", cuda), venvs.cuda_wheels(), venvs.cudnn_wheel("9.1.0.70")), VENV
    )


def with_compat(image, version):
    files = {
        f"libcuda.so.{version}": doubles.shared_object("libcuda.so.1"),
        "libcuda.so.1": Link(f"libcuda.so.{version}"),
    }
    image.write(files, "/usr/local/cuda-13.0/compat")
    image.write({"usr/local/cuda": Link("/usr/local/cuda-13.0")})


def test_an_image_gets_the_findings_of_an_audit_inside_it(image):
    image.write(venvs.venv(*venvs.shadowed_tensorflow()), VENV)
    (kind,) = answer(image.root, *A100)["kinds"]
    image.gpu("550.127.05")
    inside = [it.message for it in image.problems(env={}) if it.subject == VENV]

    assert "cudnn-older-than-build" in ids(kind)
    assert [it["message"] for it in kind["findings"]] == inside


def test_its_variables_and_its_ld_so_conf_apply_as_after_the_runtimes_ldconfig(image):
    image.write(venvs.venv(venvs.tensorflow("2.18.0", "9.3.0.75"), venvs.cuda_wheels()), VENV)
    image.write(doubles.cudnn("9.3.0.75"), "/opt/cudnn")

    def missing(*words):
        return "library-missing" in ids(answer(image.root, *A100, *words)["kinds"][0])

    assert missing()
    assert not missing("--env", "LD_LIBRARY_PATH=/opt/cudnn/lib")
    image.write(
        {"etc/ld.so.conf": "include ld.so.conf.d/*.conf\n", "etc/ld.so.conf.d/a.conf": "/opt/cudnn/lib # ours\n"}
    )
    assert not missing()


def test_cuda_compat_helps_only_an_older_driver_of_a_data_centre_gpu(image, tmp_path):
    with_torch(image, "13.0")
    hosts = {
        "old": host("NVIDIA A100", "8.0", "535.216.03"),
        "desktop": host("NVIDIA GeForce RTX 4090", "8.9", "535.216.03"),
        "new": host("NVIDIA A100", "8.0", "590.48.01"),
        "arm": host("NVIDIA GH200", "9.0", "590.48.01", architecture="aarch64"),
    }
    report = write_report(tmp_path / "report.json", hosts)

    def results():
        return {name: ids(kind) for kind in answer(image.root, "--fleet", report)["kinds"] for name in kind["hosts"]}

    assert results() == {
        "old": ["driver-too-old"],
        "desktop": ["driver-too-old"],
        "new": [],
        "arm": ["not-installable"],
    }
    with_compat(image, "580.95.05")
    assert results() == {
        "old": [],
        "desktop": ["compat-misused", "driver-too-old"],
        "new": [],
        "arm": ["not-installable"],
    }
    image.write({"etc/ld.so.conf": "/usr/local/cuda/compat\n"})
    assert results()["new"] == ["compat-misused"]


@pytest.mark.parametrize(
    ("gpu", "driver", "variables", "expected"),
    [
        ("A100", "560.35.03", [f"NVIDIA_REQUIRE_CUDA={REQUIRE}"], []),
        ("A100", "535.216.03", [f"NVIDIA_REQUIRE_CUDA={REQUIRE}"], []),
        ("A100", "550.127.05", [f"NVIDIA_REQUIRE_CUDA={REQUIRE}"], ["driver-too-old"]),
        ("RTX 4090", "535.216.03", [f"NVIDIA_REQUIRE_CUDA={REQUIRE}"], ["driver-too-old"]),
        ("A100", "550.127.05", [f"NVIDIA_REQUIRE_CUDA={REQUIRE}", "NVIDIA_DISABLE_REQUIRE=true"], []),
        ("T4", "550.127.05", ["NVIDIA_REQUIRE_ARCH=arch>=8.0"], ["gpu-unsupported"]),
    ],
)
def test_the_images_conditions_are_tested_as_the_runtime_does(image, gpu, driver, variables, expected):
    words = [f"--env={text}" for text in variables]

    assert ids(answer(image.root, "--gpu", gpu, "--driver", driver, *words)["kinds"][0]) == expected


WATCHED = """
import os, sys
from gpufleet.plugin_utils._cli.main import main

def watch(event, arguments):
    if event in ("open", "os.listdir", "os.scandir") and isinstance(arguments[0], str):
        os.write(2, os.fsencode(f"{event} {arguments[0]}\\n"))

sys.addaudithook(watch)
sys.exit(main())
"""


def test_no_link_leads_out_of_the_image_and_nothing_in_it_is_run(image, tmp_path):
    outside = doubles.write_tree(tmp_path / "outside", venvs.venv(*venvs.shadowed_tensorflow()))
    with_torch(image)
    up = "../" * 30
    links = {"opt/a": outside, "opt/b": f"{up}{outside}", "opt/loop": "loop", "usr/local": outside, "lib64x": "/"}
    links |= {"etc/ld.so.conf": outside / "pyvenv.cfg", f"{VENV}/{venvs.SITE}/x.pth": outside / "pyvenv.cfg"}
    image.write({name.lstrip("/"): Link(str(target)) for name, target in links.items()})
    image.write({f"{venvs.SITE}/y.pth": f"{up}{outside}/{venvs.SITE}\n"}, VENV)
    image.write(
        {f"usr/bin/{name}": f"#!/bin/sh\ntouch {tmp_path}/ran\n" for name in ("nvidia-smi", "rpm", "nvidia-ctk")}
    )
    words = [
        "check",
        image.root,
        *A100,
        f"--env=LD_LIBRARY_PATH={outside}",
        f"--env=PATH={image.root}/usr/bin:/usr/bin",
    ]
    variables = {**os.environ, "PYTHONPATH": str(CHECKOUT / "src")}
    finished = subprocess.run(
        [sys.executable, "-c", WATCHED, *words], env=variables, capture_output=True, text=True, check=False
    )
    read = [line.partition(" ")[2] for line in finished.stderr.splitlines()]
    of_the_image = [path for path in read if path.startswith(str(image.root))]

    assert (finished.returncode, "tensorflow" in finished.stdout) == (0, False), finished.stdout
    assert any(path.endswith("/libtorch_cuda.so") for path in of_the_image)
    assert [path for path in of_the_image if not os.path.realpath(path).startswith(str(image.root))] == []
    assert not (tmp_path / "ran").exists()


def test_a_root_resolves_paths_as_chroot_does(image):
    links = {"a": "/etc", "b": "../../../etc/passwd", "c": "a/../a/passwd", "d": "d", "e": "gone", "f": "b/x", "g": "/"}
    image.write({f"opt/{name}": Link(target) for name, target in links.items()})
    paths = [f"/opt/{name}{rest}" for name in links for rest in ("", "/", "/..", "/passwd", "/../opt/b")]

    def look():
        def outcome(function, path):
            try:
                return function(path)
            except OSError as error:
                return error.errno

        calls = (
            lambda it: os.stat(it).st_ino,
            lambda it: os.lstat(it).st_ino,
            lambda it: sorted(os.listdir(it)),
            os.readlink,
        )
        return {path: [outcome(call, path) for call in calls] for path in paths}

    assert Root(image.root).call(look, {}, "x86_64", None) == image.call(look)


def test_unpacking_writes_nothing_through_a_link_or_above_the_root(tmp_path):
    (tmp_path / "outside").mkdir()
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        for name, kind, target in [
            ("lib", tarfile.SYMTYPE, f"{tmp_path}/outside"),
            ("lib/planted", tarfile.REGTYPE, ""),
            ("one", tarfile.SYMTYPE, f"{tmp_path}/outside"),
            ("one/two", tarfile.SYMTYPE, "x"),
            ("../outside/above", tarfile.REGTYPE, ""),
            ("hard", tarfile.LNKTYPE, "/etc/passwd"),
            ("device", tarfile.CHRTYPE, ""),
        ]:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, target
            archive.addfile(member)
    stream.seek(0)
    unpack(stream, tmp_path / "root")

    assert list((tmp_path / "outside").iterdir()) == []
    assert sorted(path.name for path in (tmp_path / "root").iterdir()) == ["lib", "one", "outside"]


def test_an_image_that_no_engine_has_is_explained(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    status, said = command("nvidia/cuda:12.4.1-base-ubuntu22.04", *A100)

    assert status == 2
    assert "has no podman and no docker" in said
