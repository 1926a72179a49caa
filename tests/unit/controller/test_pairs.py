import pytest

from ansible_collections.gpufleet.cuda.plugins.plugin_utils._diagnosis.wrong_versions import known_bad_pair
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._model.consumers import FRAMEWORK, consumers_of
from lab.facts import environment, load, with_gpu


def findings(framework, cudnn, cublas, gpus):
    loads = {
        f"lib{name}.so.{version.split('.')[0]}": load(f"/opt/gpufleet/lib{name}.so", version)
        for name, version in (("cudnn", cudnn), ("cublas", cublas))
    }
    facts = with_gpu("8.0", environments=[environment(*framework.split(), cublas[:2], cudnn, loads)])
    facts["gpus"] = [{**facts["gpus"][0], "compute_capability": capability} for capability in gpus.split()]
    return list(known_bad_pair(consumers_of(facts, FRAMEWORK)[0], facts))


@pytest.mark.parametrize(
    ("framework", "cudnn", "cublas", "gpus", "severity", "fix"),
    [
        ("jax 0.10.2", "9.8.0", "12.9.1.4", "8.0 8.0", "error", "cudnn>=9.10.2,<9.11"),
        ("jax 0.6.1", "9.8.0", "12.9.1.4", "8.0 8.0", "warning", "cudnn>=9.10.2,<9.11"),
        ("tensorflow 2.16.1", "8.9.7", "12.9.1.4", "8.0 8.0", "warning", "cublas>=12,<12.9"),
        ("jax 0.12.1", "9.10.0", "12.8.4.1", "8.0", "error", "cudnn>=9.10.2,<9.11"),
        ("jax 0.12.1", "9.12.0", "13.1.0.3", "10.0", "warning", "cublas>=13.2,<13.3"),
    ],
)
def test_a_bad_pair_is_found(framework, cudnn, cublas, gpus, severity, fix):
    (finding,) = findings(framework, cudnn, cublas, gpus)
    for_the_host = next(step for step, *_ in finding.candidates if hasattr(step, "requests"))
    assert (finding.id, finding.severity, for_the_host.requests) == ("known-bad-pair", severity, (fix,))


@pytest.mark.parametrize(
    ("framework", "cudnn", "cublas", "gpus"),
    [
        ("jax 0.10.2", "9.8.0", "12.9.1.4", "8.0"),
        ("jax 0.10.2", "9.10.1", "12.9.1.4", "8.0 8.0"),
        ("jax 0.10.2", "9.8.0", "12.8.4.1", "8.0 8.0"),
        ("jax 0.10.2", "9", "12.9.1.4", "8.0 8.0"),
        ("tensorflow 2.22.1", "9.10.0", "12.8.4.1", "8.0"),
        ("jax 0.12.1", "9.12.0", "13.1.0.3", "12.0"),
    ],
)
def test_its_neighbours_are_not(framework, cudnn, cublas, gpus):
    assert findings(framework, cudnn, cublas, gpus) == []
