"""stacks.yml over SSH, with the real module systems and doubles of cuDNN. tests/real has the same with NVIDIA's."""

import pytest
import yaml

from lab import modules
from lab.cache import CHECKOUT


def test_the_recipe_for_a_cluster(tmp_path, mirror):
    stacks = {name: modules.EXAMPLE["gpu_stacks"][name] for name in ("cudnn8", "cudnn9")}
    variables = {"gpu_mirror_url": mirror.url, "gpu_dependencies": False, "gpu_stacks": stacks}
    # The read-only host has the first batch to itself.
    with modules.cluster(tmp_path, gpu_serial=1, **variables) as cluster:
        before = [node.snapshot() for node in cluster.nodes.values()]
        report = cluster.follow_the_page(0)
        assert report["summary"]["outcomes"] == {"changed": 2}
        assert [[line for line in node.snapshot() if "/home/" not in line] for node in cluster.nodes.values()] == [
            [line for line in lines if "/home/" not in line] for lines in before
        ]
        for name in cluster.nodes:
            assert cluster.load_swap_and_unload(name) == ["8907", "90300", ""]

        only_a_reader = cluster.controller.play("playbooks/stacks.yml", "--limit=gpu01").ok()
        assert (only_a_reader.changed, list(only_a_reader.host["stacks"])) == (0, ["cudnn8", "cudnn9"])
        assert list(cluster.follow_the_page(1)["hosts"]["head"]["stacks"]) == ["cudnn8"]


def test_the_roles_entry_point_in_a_play_of_ones_own(remote, host, tmp_path):
    task = {"ansible.builtin.include_role": {"name": "gpufleet.cuda.gpu", "tasks_from": "stacks"}}
    (tmp_path / "own.yml").write_text(yaml.safe_dump([{"hosts": "all", "gather_facts": False, "tasks": [task]}]))
    remote.variables.update(gpu_stacks={"dnn": ["cudnn==9.1"]}, gpu_discover=False)
    assert remote.play(tmp_path / "own.yml").ok().changed == 1
    assert "generations/1" in host.sh("cat /opt/gpufleet-stacks/modulefiles/gpufleet/dnn", user="alice")


@pytest.mark.parametrize(("hosts", "pattern"), [([], "all"), (["here"], "hera")])
def test_a_gate_fails_when_no_host_matches(local, hosts, pattern):
    local.hosts = {name: local.hosts[name] for name in hosts}
    gated = local.play("playbooks/audit.yml", gpu_hosts=pattern, gpu_report_fail_on="error")
    assert gated.status != 0
    assert f"No host of the inventory matches {pattern}" in " ".join(gated.output.split())
    local.play("playbooks/audit.yml", gpu_hosts=pattern).ok()


def test_the_page_shows_the_examples_variables():
    page = (CHECKOUT / "docs/clusters.md").read_text()
    assert yaml.safe_load(page.split("```yaml")[1].split("```")[0]) == modules.EXAMPLE
