import json
import shutil

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._errors import GpuFleetError
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._catalog.offers import Platform
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._catalog.pip import platform_tags
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._knowledge.systems import system_for
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._knowledge.tables import components, toolkit_versions
from lab.doubles import write_tree
from lab.facts import host_facts
from lab.mirror import Mirror

ARCHITECTURES = {"x86_64": "linux-x86_64", "aarch64": "linux-sbsa"}


@pytest.fixture
def mirror(tmp_path):
    mirror = Mirror(tmp_path / "mirror")
    mirror.add_cudnn("8.9.7.29", b"a")
    mirror.add_cudnn("9.99.1.5", b"b")
    mirror.add("cuda", "13.9.0", "libcublas", "13.40.0.1", b"c")
    return mirror


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_archive_in_nvidias_manifests_can_be_asked_for(nvidia_plan, manifests, architecture):
    by_key = {key: row for row in components().values() if not row.part and row.name != "ptxas" for key in row.archive}
    count = 0
    for file in manifests.glob("*/redist/redistrib_*.json"):
        for key, item in json.loads(file.read_text()).items():
            entry = item.get(ARCHITECTURES[architecture]) if key in by_key else None
            if entry is None:
                continue
            flat_cuda = file.stem.split("_")[1] if by_key[key].in_toolkit else "11"
            for cuda, archive in ({flat_cuda: entry} if "sha256" in entry else entry).items():
                request = f"{by_key[key].name}=={item['version']}"
                step = nvidia_plan(request, host_facts(architecture), cuda=cuda, dependencies=False)[0]
                assert step.archive["sha256"] == archive["sha256"], (file, key)
                assert step.archive["url"].endswith(f"/redist/{archive['relative_path']}")
                count += 1
    assert count > 450


def test_our_table_of_releases_agrees_with_the_manifests(nvidia_data):
    for file in nvidia_data.glob("redist/**/cuda/redistrib_*.json"):
        manifest = json.loads(file.read_text())
        for row in (row for row in components().values() if row.in_toolkit):
            expected = next((manifest[key]["version"] for key in row.archive if key in manifest), None)
            assert toolkit_versions(row.name).get(file.stem.split("_")[1]) == expected
            assert not row.archive or row.exists_in(file.stem.split("_")[1]) == bool(expected)


@pytest.mark.parametrize(
    ("request_", "cuda", "version"),
    [
        ("cudnn==8.9.7", "12", "8.9.7.29"),
        ("cudnn==8", "11.8", "8.7.0.84"),
        ("cudnn", "11", "8.7.0.84"),  # the last for every GPU of CUDA 11
        ("cusparse", "11.7", "11.7.4.91"),
        ("cublas", "12.6.0", "12.6.0.22"),
        ("cublas==12.4.5.8", "12.6", "12.4.5.8"),
        ("cutensor==2.0.2", "12", "2.0.2.5"),
    ],
)
def test_short_requests(nvidia_plan, request_, cuda, version):
    assert nvidia_plan(request_, cuda=cuda)[0].version == version


@pytest.mark.parametrize(
    ("request_", "cuda", "complaint"),
    [
        ("cudnn==8.9.8", "12", r"nearest: 8\.9\.6, 8\.9\.7, 9\.0\.0"),
        ("cudnn==8.7", "12", "CUDA 12 takes only cudnn>=8.8"),
        ("cublas", "12.7", r"no manifest of CUDA 12\.7 \(nearest: 12\.6\.2, 12\.6\.3, 12\.8\.0"),
        ("cutensor==2.2", "13", "is built for CUDA 11 and 12 only"),
        ("nvjitlink", "11.8", r"it came with 12\.0"),
    ],
)
def test_what_does_not_exist_is_explained(nvidia_plan, request_, cuda, complaint):
    with pytest.raises(GpuFleetError, match=complaint):
        nvidia_plan(request_, cuda=cuda)


@pytest.mark.parametrize("listing", [True, False])
def test_a_release_newer_than_our_tables(planner, mirror, listing):
    with mirror.served(listing):
        plan = planner(mirror.url)
        for request in ("cudnn==9.99.1.5", "cudnn==9.99.1", "cudnn==9.99"):
            assert plan(request, cuda=12, dependencies=False)[0].version == "9.99.1.5"
        assert plan("cublas", cuda="13.9")[0].version == "13.40.0.1"
        assert len(mirror.requests()) == len(set(mirror.requests()))


def test_auto_falls_to_the_wheel_and_says_why(planner, mirror):
    (step,) = planner(mirror.url, {"nvidia-nccl-cu12": ["2.26.2.post1", "2.21.5"]})("nccl", cuda=12)
    assert (step.version, step.archive["wheel"]) == ("2.26.2", "nvidia-nccl-cu12==2.26.2.post1")
    assert "no tarball" in step.why


def test_a_toolkit_wheel_is_that_of_the_cuda_release(planner, mirror):
    index = {"nvidia-cusparse-cu11": ["11.7.5.86", "11.7.4.91"], "nvidia-cublas": ["13.11.0.59", "13.1.0.3"]}
    plan = planner(mirror.url, index)
    assert plan("cusparse", cuda=11.7, source="wheel")[0].archive["wheel"] == "nvidia-cusparse-cu11==11.7.4.91"
    assert plan("cublas", cuda="13.0", source="wheel")[0].archive["wheel"] == "nvidia-cublas==13.1.0.3"


@pytest.mark.parametrize(
    ("request_", "source", "pointer"),
    [
        ("nccl", "tarball", r"gpu_source=wheel has nccl 2\.21\.5"),
        ("cudnn==8.9", "wheel", r"gpu_source=tarball has cudnn 8\.9\.7\.29"),
        ("tensorrt", "auto", "signed repositories have it"),
    ],
)
def test_a_source_without_the_build_points_to_one_with(planner, mirror, request_, source, pointer):
    with pytest.raises(GpuFleetError, match=pointer):
        planner(mirror.url, {"nvidia-nccl-cu12": ["2.21.5"]})(request_, cuda=12, source=source)


def test_an_outage_is_an_error_and_not_a_change_of_source(planner, mirror, pauses):
    with mirror.served():
        pass
    with pytest.raises(GpuFleetError, match="Connection refused"):
        planner(mirror.url, {"nvidia-cudnn-cu12": ["8.9.7.29"]})("cudnn==8.9.7", cuda=12)


def test_a_mirror_folder_that_is_not_there_is_an_error_too(planner):
    with pytest.raises(GpuFleetError, match="has no folder /nowhere"):
        planner("file:///nowhere", {"nvidia-cudnn-cu12": ["8.9.7.29"]})("cudnn", cuda=12)


def test_static_libraries_are_never_promised_from_a_wheel(planner, mirror):
    with pytest.raises(GpuFleetError, match="no static libraries"):
        planner(mirror.url, {"nvidia-nccl-cu12": ["2.21.5"]})("nccl", cuda=12, static=True)


def test_a_manifest_saved_on_windows(planner, mirror):
    file = mirror.root / "cudnn/redist/redistrib_8.9.7.json"
    file.write_text(json.dumps(json.loads(file.read_text()), indent=1), encoding="utf-8-sig", newline="\r\n")
    assert planner(mirror.url)("cudnn==8", cuda=12, dependencies=False)[0].version == "8.9.7.29"


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("{", "<html>{", "a web page"),
        ('"cudnn/linux', '"../../linux', "leaves the mirror"),
        ('"sha256"', '"md5"', "damaged entry"),
        ('"8.9.7.29"', '"8/../x"', "is not a version"),
    ],
)
def test_a_damaged_manifest_is_named(planner, mirror, old, new, complaint):
    file = mirror.root / "cudnn/redist/redistrib_8.9.7.json"
    file.write_text(file.read_text().replace(old, new, 1))
    with pytest.raises(GpuFleetError, match=rf"redistrib_8\.9\.7\.json.*{complaint}"):
        planner(mirror.url)("cudnn==8", cuda=12)


def test_pip_gets_every_tag_that_the_glibc_accepts():
    tags = platform_tags(Platform("aarch64", "2.28"))
    assert {"manylinux_2_28_aarch64", "manylinux_2_27_aarch64", "manylinux2014_aarch64"} <= set(tags)
    assert "manylinux_2_29_aarch64" not in tags


@pytest.mark.parametrize(("cuda", "version"), [("13.2", "13.2.86"), ("13.0.3", "13.0.88"), ("13.4", "13.4.92")])
def test_every_cuda_13_has_its_nvcc_as_a_wheel(planner, mirror, cuda, version):
    parts = [components()[name] for name in ("nvcc", *components()["nvcc"].brings)]
    index = {part.wheel_project("13"): list(toolkit_versions(part.name).values()) for part in parts}
    assert planner(mirror.url, index)("nvcc", cuda=cuda, source="wheel")[0].version == version


def test_a_cuda_past_the_table_names_its_wheels_as_the_last():
    names = [components()[name].wheel_project(cuda) for name in ("cublas", "cudnn") for cuda in ("12", "14")]
    assert names == ["nvidia-cublas-cu12", "nvidia-cublas", "nvidia-cudnn-cu12", "nvidia-cudnn-cu14"]


def add_nccl(mirror, for_12, for_13):
    """As NVIDIA does: both manifests name one address, and it serves the build that came last."""
    mirror.add("nccl", "2.32.6-cuda12.9", "nccl", "2.32.6", for_12)
    mirror.add("nccl", "2.32.6-cuda13.5", "nccl", "2.32.6", for_13)


@pytest.mark.parametrize("listing", [True, False])
@pytest.mark.parametrize("for_12", [b"of another size", b"as long"])
def test_nccls_shared_address_never_gives_the_other_cudas_build(planner, mirror, listing, for_12):
    add_nccl(mirror, for_12, b"cuda 13")
    with mirror.served(listing):
        plan = planner(mirror.url, {"nvidia-nccl-cu12": ["2.32.6"]})
        assert [(step.source, step.cuda) for step in plan("nccl", cuda=13)] == [("tarball", "13")]
        (step,) = plan("nccl", cuda=12)
    assert step.archive["wheel"] == "nvidia-nccl-cu12==2.32.6"
    assert "does not serve that for CUDA 12" in step.why


def test_an_nccl_newer_than_our_tables_is_found_with_no_listing(planner, mirror):
    mirror.add("nccl", "2.99.1-cuda12.9", "nccl", "2.99.1", b"a")
    with mirror.served(listing=False):
        assert planner(mirror.url)("nccl==2.99.1", cuda=12)[0].source == "tarball"


def test_of_builds_that_share_an_address_only_the_one_that_is_there_is_taken(planner, tmp_path):
    """NCCL has a manifest for each CUDA, and both name one file."""
    folder = tmp_path / "nccl/redist"
    write_tree(folder, {"nccl.tar.xz": b"x" * 12})
    for cuda in (12, 13):
        build = {"relative_path": "nccl.tar.xz", "sha256": str(cuda) * 32, "size": str(cuda)}
        manifest = {"nccl": {"version": "2.32.6", "linux-x86_64": build}}
        (folder / f"redistrib_2.32.6-cuda{cuda}.5.json").write_text(json.dumps(manifest))
    plan = planner(tmp_path.as_uri())
    assert plan("nccl", cuda=12)[0].archive["sha256"] == "12" * 32
    with pytest.raises(GpuFleetError, match="share the address"):
        plan("nccl", cuda=13)


@pytest.mark.parametrize(("size", "cuda", "sha256"), [(425909424, 12, "32f933a2"), (393373988, 13, "a46fcfbc")])
def test_nvidias_nccl_manifests(planner, nvidia_data, tmp_path, size, cuda, sha256):
    folder = tmp_path / "nvidia/nccl/redist"
    shutil.copytree(nvidia_data / "nccl-manifests", folder, copy_function=shutil.copyfile)
    folder.chmod(0o755)
    (folder / "nccl/linux-x86_64").mkdir(parents=True)
    with (folder / "nccl/linux-x86_64/nccl-linux-x86_64-2.32.6-archive.tar.xz").open("wb") as sparse:
        sparse.truncate(size)
    plan = planner((tmp_path / "nvidia").as_uri())
    assert plan("nccl", cuda=cuda)[0].archive["sha256"].startswith(sha256)
    with pytest.raises(GpuFleetError, match="share the address"):
        plan("nccl", cuda=25 - cuda)


@pytest.mark.parametrize(
    ("target", "folder"),
    [(("ubuntu", "26.04", "x86_64"), "ubuntu2604/x86_64"), (("debian", "12", "aarch64"), "debian12/sbsa")],
)
def test_the_newer_repositories(target, folder):
    system = system_for(dict(zip(("id", "version", "architecture"), target, strict=True)))
    assert system.folder(target[2]) == f"cuda/repos/{folder}"
