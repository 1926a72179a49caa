"""The code and options that the controller sends to the module _step."""

import json
import subprocess
import sys

import pytest

from ansible_collections.gpufleet.cuda.plugins.plugin_utils._ansible import sent_code
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._jobs.local import STEPS
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._knowledge.frameworks import framework_rules
from ansible_collections.gpufleet.cuda.plugins.plugin_utils._run_cache import RunCache
from lab.cache import CHECKOUT
from lab.sent import module_text


def answer_to(arguments):
    module = module_text(arguments)
    finished = subprocess.run([sys.executable, "-I", "-S"], input=module, capture_output=True, text=True, check=False)
    assert finished.stderr == ""
    return json.loads(finished.stdout)


@pytest.mark.parametrize("module", STEPS)
def test_each_step_is_sent_all_that_it_imports(tmp_path, module):
    assert answer_to(sent_code.to_import(module, RunCache(tmp_path))) == {}


def test_another_python_leaves_the_bytecode_and_gives_the_same_answer(tmp_path):
    options = {"rules": framework_rules(), "discover": False, "prefix": str(tmp_path / "store")}
    arguments = sent_code.to_run("gpu_facts", options, RunCache(tmp_path))

    same, other = answer_to(arguments), answer_to({**arguments, "magic": "another", "bytecode": "unreadable"})

    assert same["ansible_facts"]["gpufleet"]["store"]["prefix"] == options["prefix"]
    assert same == other


def test_a_controller_without_the_calls_of_linux_can_check_the_options():
    program = f"""
import os
for name in ("sched_getaffinity", "posix_fadvise", "POSIX_FADV_DONTNEED", "O_PATH", "O_NOATIME", "ST_NOEXEC"):
    delattr(os, name)
from {sent_code.__name__} import STEPS, step_of
print(sum(bool(step_of(module).ARGUMENT_SPEC) for module in STEPS))
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=CHECKOUT / "collections", text=True)
    assert int(printed) == len(STEPS)
