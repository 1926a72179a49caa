"""The cluster of docs/clusters.md: `head` has Debian's Lmod, and `gpu01` its environment-modules and a read-only mount.

The mount is a bind mount, and no NFS. The playbooks connect as alice, who has no root.
"""

import contextlib
import json
import re
import subprocess
import sys
from pathlib import Path

import yaml

from . import doubles, hosts
from .cache import CHECKOUT
from .playbooks import Controller
from .services import layer

_SYSTEMS = {"gpu01": ("environment-modules", "modules"), "head": ("lmod", "lmod/lmod")}
_PAGE = (CHECKOUT / "docs/clusters.md").read_text()
EXAMPLE = yaml.safe_load((CHECKOUT / "examples/cluster/group_vars/all.yml").read_text())
_VERSIONS = """
import contextlib, ctypes
for major in (8, 9):
    with contextlib.suppress(OSError):
        print(ctypes.CDLL(f"libcudnn.so.{major}").cudnnGetVersion(), end="")
print(",", end="")
"""


class Cluster:
    def __init__(self, folder, nodes, variables):
        self.nodes, self.root = nodes, folder / "apps/cuda"
        inventory = {name: {**node.variables, "ansible_user": "alice"} for name, node in nodes.items()}
        self.controller = Controller(folder / "work", inventory, **{**EXAMPLE, "gpu_discover": False, **variables})

    def as_a_user(self, name, script):
        """In a shell that has the command `module`."""
        self.nodes[name].write("/tmp/script", f". /usr/share/{_SYSTEMS[name][1]}/init/bash\nset -e\n{script}\n")
        return self.nodes[name].sh("bash /tmp/script", user="alice")

    def load_swap_and_unload(self, name):
        """The cuDNN that the loader gives after each of the page's commands. The variables must end as they began."""
        self.nodes[name].write("/tmp/versions.py", _VERSIONS)
        first, *others = re.findall(r"(?m)^\$ (module .*)", _PAGE)
        variables = "env | grep -vE '^_|^LOADEDMODULES=|^MODULEPATH' | sort"
        steps = [f"{command}; python3 /tmp/versions.py" for command in others]
        script = [first, f"before=$({variables})", *steps, f'diff <(echo "$before") <({variables})']
        return self.as_a_user(name, "\n".join(script)).split(",")[:-1]

    def follow_the_page(self, number):
        """Runs that block of commands as it is written, and returns the last report."""
        work = self.controller.folder
        self.controller.command()  # which writes the inventory
        if not (work / "hosts.ini").exists():
            inventory = json.loads((work / "inventory.json").read_text())["all"]
            files = {f"host_vars/{name}.json": json.dumps(its) for name, its in inventory["hosts"].items()}
            files["group_vars/all.json"] = json.dumps(inventory["vars"])
            links = {name: doubles.Link(str(CHECKOUT / name)) for name in ("ansible.cfg", "playbooks", "collections")}
            doubles.write_tree(work, {"hosts.ini": "\n".join(self.nodes), **files, **links})
        environment = dict(self.controller.environment)
        environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"
        script = re.findall(r"(?s)```sh\n(.*?)```", _PAGE)[number]
        options = {"cwd": work, "env": environment, "input": "", "capture_output": True, "text": True}
        finished = subprocess.run(["bash", "-ec", script], check=False, **options)
        assert finished.returncode == 0, finished.stdout + finished.stderr
        return json.loads((work / "report/report.json").read_text())


def let_days_pass(store, days):
    """For the generations that have been replaced."""
    state = json.loads((store / "state.json").read_text())
    state["replaced"] = {number: when - days * 24 * 3600 for number, when in state.get("replaced", {}).items()}
    (store / "state.json").write_text(json.dumps(state))


@contextlib.contextmanager
def cluster(folder, *layers, **variables):
    apps = folder / "apps"
    apps.mkdir(mode=0o755)
    with contextlib.ExitStack() as stack:
        nodes = {}
        for name, (package, _) in _SYSTEMS.items():
            mount = (apps, "/apps", name != "head")
            nodes[name] = stack.enter_context(
                hosts.started("debian13", layer(package, package), *layers, shared=[mount])
            )
        nodes["head"].sh("chown alice /apps")
        yield Cluster(folder, nodes, variables)
