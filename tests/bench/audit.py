"""What looking at hosts costs, against a ping."""

import contextlib
import json
import sys

from lab import hosts
from lab.cache import CHECKOUT
from lab.environments import environment
from lab.playbooks import Controller, ansible_tool

from . import ratio, run

HOSTS = 50


def measure_facts(bench):
    def ad_hoc(module, *arguments):
        here = ["-i", "here,", "-c", "local", "-e", f"ansible_python_interpreter={sys.executable}"]
        return run([ansible_tool("ansible"), "here", *here, "-m", module, *arguments], cwd=CHECKOUT)

    named = json.dumps({"environments": [str(environment("tf-torch"))], "discover": False})
    ours, ping = bench._replace(repeats=bench.repeats * 7).medians(
        lambda: ad_hoc("gpufleet.cuda.gpu_facts", "-a", named), lambda: ad_hoc("ansible.builtin.ping")
    )
    yield ratio("gpu_facts on TensorFlow 2.18 and torch 2.5.1, against ping", ours, ping, at_most=1.5)


def measure_fleet(bench):
    ping = bench.folder / "ping.yml"
    ping.write_text("- {hosts: all, gather_facts: false, tasks: [ansible.builtin.ping: {}]}")
    with contextlib.ExitStack() as stack:
        fleet = {f"gpu{n:02}": stack.enter_context(hosts.started("debian12")).variables for n in range(HOSTS)}
        controller = Controller(bench.folder, fleet)
        # Each side opens its own connections, whatever the one before left open.
        controller.environment["ANSIBLE_SSH_ARGS"] = "-oControlMaster=auto -oControlPersist=2s"

        def play(playbook):
            return lambda: run(controller.command(playbook), cwd=CHECKOUT, env=controller.environment)

        ours, theirs = bench.medians(play("playbooks/audit.yml"), play(ping))
    yield ratio(f"an audit of {HOSTS} hosts over SSH, against a playbook that pings them", ours, theirs, at_most=4)
