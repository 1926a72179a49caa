"""How the time of `repair.yml` grows with the number of environments that it repairs on one host."""

import os
import shutil

from lab import doubles, installer, venvs
from lab.cache import tool
from lab.playbooks import LOCAL, Controller
from lab.projects import gpu_package

from . import ratio, timed


def measure_environments(bench):
    """In each one a package fails for an outdated dependency. So each is run, repaired with a wheel, and run again."""
    # Root checks who can change a Python before each use. A large one would add so much to each that it hid any growth.
    python = tool("/usr/bin/python3")
    broken = gpu_package("kernels", "1", "import helper; helper.new", ["helper>=2"])
    files = venvs.venv(broken, venvs.distribution("helper", "1", {"helper/__init__.py": "\n"}))
    files |= {"bin/python": doubles.Link(python), "pyvenv.cfg": f"home = {os.path.dirname(python)}\n"}

    def side(count):
        def repair():
            folder = bench.folder / "host"
            shutil.rmtree(folder, ignore_errors=True)
            paths = [str(doubles.write_tree(folder / f"venv{number}", files)) for number in range(count)]
            variables = {"gpu_environments": paths, "gpu_discover": False, "gpu_system_wide": False}
            controller = Controller(folder, {"gpu01": {**LOCAL, "ansible_become": False}}, **variables)
            controller.environment["XDG_STATE_HOME"] = str(folder / "state")
            installer.publish(controller.wheels, venvs.distribution("helper", "2", {"helper/__init__.py": "new = 1\n"}))
            runs = []
            sample = timed(lambda: runs.append(controller.play("playbooks/repair.yml").ok()))
            assert (len(runs[0].host["changes"]), len(runs[0].checks("passed"))) == (count, count), runs[0].output
            return sample

        return repair

    yield ratio(
        "a repair of 300 environments, against one of 30", *bench.less_often().medians(side(300), side(30)), at_most=11
    )
