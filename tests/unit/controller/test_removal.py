"""gpu_state=absent for all that we installed, and for what frameworks use."""

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._errors import GpuFleetError
from lab.facts import environment, host_facts, library, load

STORE = "/opt/gpufleet/generations/1/lib64"


def built(*names, **others):
    rows = [dict(zip(("component", "version", "cuda"), name.split(), strict=True)) for name in names]
    return host_facts(builds=[{**row, "source": "tarball"} for row in rows], **others)


@pytest.fixture
def remove(planner):
    def plan(facts, components=(), **variables):
        steps = planner("file:///nowhere")(components, facts, state="absent", **variables)
        return {f"{step.action} {step.component} {step.version}": step.why for step in steps}

    return plan


def test_all_is_every_build_of_ours_and_nobody_elses(remove):
    facts = built("cudnn 8.9.7.29 11", "cudnn 9.3.0.75 12", "libdevice 12.6.20 12.6")
    facts["libraries"] = [library("nccl", "2.22.3")]

    ours = ["remove cudnn 8.9.7.29", "remove cudnn 9.3.0.75", "remove libdevice 12.6.20"]
    assert list(remove(facts, "All")) == ours
    assert [step for step in remove(facts, "all", cuda=11) if step.startswith("remove")] == ours[:1]


def test_all_cannot_be_installed(planner):
    with pytest.raises(GpuFleetError, match="only for gpu_state=absent"):
        planner("file:///nowhere")("all", cuda=12)


def test_a_framework_takes_its_builds_and_their_dependencies_along(remove):
    its = ["cudnn 8.9.7.29", "cusparse 12.3.1.170", "nvjitlink 12.4.127", "ptxas 12.4.131", "libdevice 12.4.131"]
    facts = built(*(f"{name} 12" for name in its), "cufft 10.9.0.58 11.8", "nccl 2.22.3 12")

    assert list(remove(facts, frameworks="tensorflow==2.16")) == [f"remove {name}" for name in its]


def test_what_another_build_or_framework_needs_stays(remove):
    loads = {"libcufft.so.11": load(f"{STORE}/libcufft.so.11", "11.2.1")}
    torch = environment("torch", "2.5.1", "12.4", "9.1.0", loads)
    builds = "cudnn 8.9.7.29 12", "cudnn 9.3.0.75 12", "cublas 12.4.5.8 12.4", "cufft 11.2.1.3 12.4"

    steps = remove(built(*builds, environments=[torch]), frameworks="tensorflow==2.16")

    assert steps == {
        "remove cudnn 8.9.7.29": "TensorFlow 2.16 uses it",
        "keep cublas 12.4.5.8": "cudnn needs it too",
        "keep cufft 11.2.1.3": "torch 2.5.1 in /srv/venv needs it too",
    }


def test_a_toolkit_keeps_its_libraries(remove):
    facts = built("cudnn 8.9.7.29 12", "cublas 12.4.5.8 12.4", "nvtx 12.4.127 12.4")

    assert list(remove(facts, frameworks="tensorflow==2.16")) == ["remove cudnn 8.9.7.29", "keep cublas 12.4.5.8"]


def test_frameworks_of_the_inventory_do_not_widen_the_removal_of_a_component(remove):
    facts = built("cudnn 8.9.7.29 12", "nccl 2.22.3 12")

    assert list(remove(facts, "nccl", frameworks="tensorflow==2.16")) == ["remove nccl 2.22.3"]
