"""`gpufleet check` as users get it, with real podman and buildah. The libraries and the wheels are doubles."""

import json
import sys

import pytest

from lab import checks, doctor, doubles, venvs
from lab.containers import Engine
from lab.doctor import User
from lab.index import Index
from lab.jail import Jail

A100 = ("--gpu", "A100", "--driver", "550.127.05")
CONTAINERFILE = """
FROM scratch
COPY . /
ENV NVIDIA_REQUIRE_CUDA=cuda>=12.4 LD_LIBRARY_PATH=/opt/old/lib
VOLUME /data
ENTRYPOINT ["/bin/sh"]
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    wheel, one_file = doctor.build(folder)
    return doctor.install(folder / "tool", wheel), one_file


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    engine, context = Engine(tmp_path_factory.mktemp("e")), Jail(tmp_path_factory.mktemp("context"))
    context.write({"bin/sh": doubles.compile_c("int main(void) { return 0; }")})
    packages = venvs.tensorflow("2.18.0", "9.3.0.75"), venvs.cuda_wheels(), venvs.cudnn_wheel("9.3.0.75")
    context.write(venvs.venv(*packages), "/app/.venv")
    context.write(doubles.cudnn("9.1.0.70"), "/opt/old")
    engine.build("train:1", CONTAINERFILE, context.root)
    return engine


def test_the_wheel_and_the_one_file_check_a_project(built, tmp_path):
    (tmp_path / "pyproject.toml").write_text('[project]\ndependencies = ["torch"]\n')
    for program in ([built[0]], [doctor.oldest_python(), built[1]], [sys.executable, "-S", built[1]]):
        with Index(tmp_path / "published").served() as index:
            checks.publish_frameworks(index)
            finished = User(tmp_path, program).run("check", ".", *A100, PIP_NO_INDEX="0", PIP_INDEX_URL=index.url)

        assert finished.returncode == 1, finished.stderr
        assert "torch==2.10.0" in finished.stdout


@pytest.mark.parametrize("form", ["name", "docker", "oci-archive", "docker-archive", "oci-dir"])
def test_an_image_is_read_with_its_variables_and_nothing_is_left(built, engine, tmp_path, form):
    what, variables = tmp_path / "My Image:1.tar", {**engine.variables, "TMPDIR": str(tmp_path / "temp")}
    (tmp_path / "temp").mkdir()
    if form == "docker":  # a double of Docker, which is podman under that name
        doubles.write_tree(tmp_path, {"bin/docker": '#!/bin/sh\nexec podman "$@"\n'})
        (tmp_path / "bin/docker").chmod(0o755)
        what, variables["PATH"] = "docker:train:1", f"{tmp_path}/bin:{variables['PATH']}"
    elif form == "name":
        what = "train:1"
    else:
        engine.run("podman", "save", "--format", form, "--output", tmp_path / "saved", "train:1")
        (tmp_path / "saved").rename(what)
    images = engine.run("podman", "images", "--quiet")
    finished = User(tmp_path, [built[0]]).run("check", what, "--gpu=A100", "--driver=535", "--json", **variables)

    assert finished.returncode == 1, finished.stderr
    (kind,) = json.loads(finished.stdout)["checks"][0]["kinds"]
    assert set(checks.ids(kind)) == {"driver-too-old", "jit-incomplete", "cudnn-older-than-build"}
    assert engine.run("podman", "images", "--quiet") == images
    assert engine.run("podman", "ps", "--all", "--quiet") + engine.run("podman", "volume", "ls", "--quiet") == ""
    assert list((tmp_path / "temp").iterdir()) == []


def test_a_missing_image_and_a_cut_archive_are_explained(built, engine, tmp_path):
    engine.run("podman", "save", "--format", "oci-archive", "--output", tmp_path / "cut.tar", "train:1")
    (tmp_path / "cut.tar").write_bytes((tmp_path / "cut.tar").read_bytes()[:20000])

    for what, cause in (("podman:train:2", "no image on this machine"), ("cut.tar", "is a damaged archive")):
        finished = User(tmp_path, [built[0]]).run("check", what, *A100, **engine.variables)
        assert (finished.returncode, cause in finished.stderr) == (2, True), finished.stderr
