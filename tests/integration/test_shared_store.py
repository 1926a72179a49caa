"""Three hosts with one store, which gpu03 mounts read-only. The loaders are real, and the libraries are doubles."""

import os
import shutil

import pytest

from lab import cluster, doubles
from lab.cluster import PREFIX, job_on, loaded_on
from lab.jobs import Jobs
from lab.playbooks import Controller

ROLLBACK = "playbooks/rollback.yml"
VERSIONS = {"9.1.0.70": 90100, "9.3.0.75": 90300, "9.5.0.50": 90500}


@pytest.fixture
def nodes(tmp_path):
    with cluster.sharing(tmp_path / "sw", "debian12", "gpu03", "gpu01", "gpu02", read_only=["gpu03"]) as started:
        yield started


@pytest.fixture
def variables(mirror):
    """So little is kept that only the hosts' links protect a generation."""
    mirror.add_cudnn("9.5.0.50", doubles.tarball(doubles.cudnn("9.5.0.50")))
    usual = {"gpu_mirror_url": mirror.url, "gpu_cuda": 12, "gpu_dependencies": False, "gpu_source": "tarball"}
    return {**usual, "gpu_prefix": PREFIX, "gpu_discover": False, "gpu_keep_generations": 1, "gpu_keep_days": 0}


@pytest.fixture
def jobs(tmp_path, nodes, variables):
    return [Jobs(tmp_path, nodes[name], **variables) for name in sorted(nodes)]


def reported(entry):
    version = entry["facts"]["system"]["loads"].get("libcudnn.so.9", {}).get("version")
    return VERSIONS.get(version)


def loaded(nodes):
    return [loaded_on(nodes[name]) for name in sorted(nodes)]


def generations(tmp_path):
    return sorted(os.listdir(tmp_path / "sw/gpufleet/generations"))


def test_the_playbooks_leave_no_host_and_no_job_without_its_library(tmp_path, nodes, variables, mirror):
    controller = Controller(tmp_path, {name: host.variables for name, host in nodes.items()}, **variables)

    def play(*arguments, **extra):
        """With one fork, the host that cannot write has its turn first."""
        run = controller.play(*arguments, "--forks=1", **extra).ok()
        shutil.rmtree(tmp_path / "cache", ignore_errors=True)  # as if each run had another controller
        for name, entry in run.report["hosts"].items():
            assert reported(entry) == loaded_on(nodes[name]), name
        return run

    play("gpu.yml", gpu_components="cudnn==9.1")
    assert loaded(nodes) == [90100] * 3
    assert len(mirror.requests(".tar.xz")) == 1

    with job_on(nodes["gpu02"]) as on_gpu02, job_on(nodes["gpu03"]) as on_gpu03:
        play("gpu.yml", "--limit=gpu01", gpu_components="cudnn==9.3")
        assert loaded(nodes) == [90300, 90100, 90100]
        play("gpu.yml", gpu_components="cudnn", gpu_state="absent", gpu_keep_generations=2)
        assert loaded(nodes) == [None] * 3
        play(ROLLBACK)
        assert loaded(nodes) == [90300] * 3
        assert (on_gpu02(), on_gpu03()) == (90100, 90100)


def test_a_generation_goes_when_the_last_host_and_job_have_left_it(tmp_path, nodes, jobs):
    first, second, reader = jobs
    for each in jobs:
        each.install(gpu_components="cudnn==9.1").ok()
    assert not reader.install(gpu_components="cudnn==9.1").ok().changed
    assert "mounted read-only" in reader.install(gpu_components="cudnn==9.3").error()
    assert reader.check(gpu_components="cudnn==9.3").ok().changed

    with job_on(nodes["gpu02"]) as late_answer:
        assert "Generation 1 stays for the host" in " ".join(first.install(gpu_components="cudnn==9.3").host["notes"])
        behind = second.audit()
        assert (reported(behind.host), behind.findings(), behind.host["status"]) == (90100, ["store-behind"], "ok")
        assert [library["version"] for library in behind.host["facts"]["libraries"]] == ["9.1.0.70"]
        # An open request follows the store, and does not take it back to what this host has.
        assert second.install(gpu_components="cudnn").ok().host["changes"] == ["follow the store to generation 2"]
        reader.install(gpu_components="cudnn").ok()
        first.install(gpu_components="cudnn==9.5").ok()
        assert loaded(nodes) == [90500, 90300, 90300]
        assert generations(tmp_path) == ["1", "2", "3"]
        assert late_answer() == 90100
    for each in (reader, second):
        each.install(gpu_components="cudnn==9.5").ok()
    assert generations(tmp_path) == ["3"]


def test_each_host_has_its_own_toolkit_links_and_moved_files(nodes, jobs):
    toolkits = {"gpu01": "/usr/local/cuda-12.2", "gpu03": "/usr/local/cuda-12.4"}
    by_hand = {name.replace("lib/", "lib64/"): it for name, it in doubles.cudnn("9.0.0.312").items()}
    for name, path in toolkits.items():
        version = f'{{"cuda": {{"version": "{path[-4:]}.0"}}}}'.encode()
        nodes[name].put(path, doubles.tar({**by_hand, "version.json": version, "include/cudnn.h": name.encode()}))
        nodes[name].sh(f"ln -s {path} /usr/local/cuda; echo {path}/lib64 > /etc/ld.so.conf.d/000_cuda.conf; ldconfig")
    before = {
        name: host.sh("find /usr/local /etc/ld.so.conf.d -type f,l -ls | cut -c20-") for name, host in nodes.items()
    }
    first, second, reader = jobs

    first.install(gpu_components="cudnn==9.1", gpu_replace_unmanaged=True).ok()
    assert "is in the way" in reader.install(gpu_components="cudnn==9.1").error()
    reader.install(gpu_components="cudnn==9.1", gpu_replace_unmanaged=True).ok()
    second.install(gpu_components="cudnn==9.1").ok()
    assert not any(each.install(gpu_components="cudnn==9.1").ok().changed for each in jobs)

    second.install(gpu_components="cudnn==9.3").ok()
    assert all("MINOR 1" in nodes[name].sh("cat /usr/local/cuda/include/cudnn_version.h") for name in toolkits)
    reader.install(gpu_components="cudnn==9.3").ok()
    assert "MINOR 3" in nodes["gpu03"].sh("cat /usr/local/cuda/include/cudnn_version.h")

    for each in (second, first, reader):
        each.install(gpu_components="cudnn", gpu_state="absent").ok()
    assert loaded(nodes) == [90000, None, 90000]
    for name, host in nodes.items():
        assert host.sh("find /usr/local /etc/ld.so.conf.d -type f,l -ls | cut -c20-") == before[name]
    assert [nodes[name].sh("cat /usr/local/cuda/include/cudnn.h") for name in toolkits] == list(toolkits)


def test_the_store_is_purged_with_its_last_host(tmp_path, nodes, jobs):
    first, second, _ = jobs
    for each in (first, second):
        each.install(gpu_components="cudnn==9.1").ok()
    purge = {"prefix": PREFIX, "state": "purged"}
    with job_on(nodes["gpu01"]) as late_answer:
        assert first.call("cuda_archive", purge)["busy"]
        late_answer()
    assert "other hosts are linked" in first.call("cuda_archive", purge)["notes"][0]
    assert loaded(nodes) == [None, 90100, None]
    assert not first.call("cuda_archive", purge)["changed"]
    assert f"remove {PREFIX}" in second.call("cuda_archive", purge)["changes"]
    assert os.listdir(tmp_path / "sw") == []
    assert nodes["gpu02"].sh("ls /var/lib/gpufleet /etc/ld.so.conf.d | grep -e gpufleet.conf -e linked || true") == ""


def test_an_audit_sees_a_loader_file_that_leads_nowhere(tmp_path, nodes, jobs):
    first, second, _ = jobs
    for each in (first, second):
        each.install(gpu_components="cudnn==9.1").ok()
    nodes["gpu02"].sh("mount -t tmpfs absent /sw && ldconfig && umount /sw")
    (finding,) = second.audit().host["findings"]
    assert (loaded_on(nodes["gpu02"]), finding["id"], finding["fix"]) == (None, "store-unreachable", "sudo ldconfig")
    nodes["gpu02"].sh("ldconfig")
    assert (loaded_on(nodes["gpu02"]), second.audit().findings()) == (90100, [])

    shutil.rmtree(tmp_path / "sw/gpufleet")
    for each in (second, Jobs(tmp_path, nodes["gpu01"], gpu_discover=False)):  # also with another gpu_prefix
        audit = each.audit()
        assert (audit.findings(), audit.host["status"]) == (["store-unreachable"], "error")
    first.install(gpu_components="cudnn==9.3").ok()
    second.install(gpu_components="cudnn", gpu_state="absent").ok()
    assert second.audit().findings() == []
