from ansible_collections.gpufleet.cuda.plugins.plugin_utils._planning.forecast import breakage
from lab.facts import environment, host_facts, load, toolkit


def test_of_two_jobs_in_one_environment_each_counts():
    def host(*versions):
        loads = ({"libcudnn.so.9": load("/lib/libcudnn.so.9", version)} for version in versions)
        jobs = [environment("tensorflow", "2.18.0", "12.5", "9.3.0", its) for its in loads]
        return host_facts(environments=jobs, toolkits=[toolkit("12.6")])

    for after in (host("9.1.0", "9.3.0"), host("9.3.0", "9.1.0")):
        assert [error.id for error in breakage(host("9.3.0", "9.3.0"), after)] == ["cudnn-older-than-build"]
