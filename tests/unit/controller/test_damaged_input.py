"""Every parser on the controller, given damaged input: it answers, or refuses with our error."""

import itertools

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._errors import GpuFleetError
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._catalog.apt_index import APT
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._catalog.mirror import Mirror
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._run_cache import RunCache
from lab import mirror as lab_mirror
from lab.damage import outcomes

BOTH = {"accepted", "refused"}


@pytest.mark.parametrize(
    ("variable", "sample"),
    [
        ("components", "libcudnn8==8.9.7.29-1+cuda12.2, nccl>=2.20,<3, toolkit==12.6"),
        ("frameworks", "tensorflow[and-cuda]==2.16.*,torch==2.5.1+cu118"),
        ("cuda", "cuda-12.6.0"),
        ("mirror_url", "https://me:secret@mirror:8443/nvidia/"),
        ("environments", "/srv/venv,~alice/env"),
    ],
)
def test_variables(settings, variable, sample):
    assert outcomes(lambda data: settings(**{variable: data.decode("latin-1")}), sample.encode(), GpuFleetError) == BOTH


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        *(
            ({"components": it}, "cudnn==8.9.7")
            for it in ("cuDNN == 8.9.7", "cudnn=8.9.7.29", "cudnn==v8.9.7", ",cudnn==8.9.7,,")
        ),
        ({"components": "libcudnn8==8.9.7.29-1+cuda12.2", "cuda": None}, "cudnn==8.9.7"),
        ({"components": "nvidia-cudnn-cu12==9.3.0.75", "cuda": None}, "cudnn==9.3"),
        ({"components": "libcusparse-dev", "cuda": "cu123"}, "cusparse"),
        ({"components": "cusparse", "cuda": 12.3, "dev": "yes", "static": "false"}, "cusparse"),
        ({"components": "cusparse", "cuda": "12-3"}, "cusparse"),
    ],
)
def test_a_request_as_typed_gives_the_plan_of_the_clean_one(nvidia_plan, typed, clean):
    steps = nvidia_plan(**{"cuda": "12.3", "dependencies": False, **typed})
    assert [it.archive for it in steps] == [it.archive for it in nvidia_plan(clean, cuda="12.3", dependencies=False)]


def test_manifests(planner, tmp_path):
    mirror = lab_mirror.Mirror(tmp_path / "mirror")
    mirror.add_cudnn("9.3.0.75", b"")
    sample, numbers = (mirror.root / "cudnn/redist/redistrib_9.3.0.json").read_bytes(), itertools.count()

    def plan(data):
        folder = tmp_path / str(next(numbers)) / "cudnn/redist"
        folder.mkdir(parents=True)
        (folder / "redistrib_9.3.0.json").write_bytes(data)
        (step,) = planner(folder.parents[1].as_uri())("cudnn", cuda=12, dependencies=False)
        assert step.archive["url"].startswith(folder.as_uri())

    assert outcomes(plan, sample, GpuFleetError, 200) == BOTH


def test_a_mirror_offers_only_the_packages_that_it_fetched(tmp_path):
    stanzas = (f"Package: a\nVersion: {n}\nFilename: ./a_{n}.deb\nSize: 1\nSHA256: 0\n\n" for n in (1, 2))
    (tmp_path / "Packages").write_text("".join(stanzas))
    (tmp_path / "gpufleet-fetched.txt").write_text("a_1.deb\n")
    cache = RunCache(tmp_path / "run")
    assert [it.version for it in APT.read(Mirror(tmp_path.as_uri(), cache), ".", cache)["a"]] == ["1"]


def test_apt_indexes(tmp_path):
    sample = b"Package: a\nVersion: 1-1+cuda12\nDepends: b (>= 1) | c,\n d\nFilename: ./a\nSize: 1\nSHA256: 0\n\n"
    numbers = itertools.count()

    def read(data):
        (tmp_path / "Packages").write_bytes(data)
        cache = RunCache(tmp_path / str(next(numbers)))
        for package in itertools.chain(*APT.read(Mirror(tmp_path.as_uri(), cache), ".", cache).values()):
            assert not package.path.startswith(("/", "../"))
            [item.allows(package.version) for alternatives in package.dependencies() for item in alternatives]

    assert outcomes(read, sample * 2, GpuFleetError, 200) == BOTH
