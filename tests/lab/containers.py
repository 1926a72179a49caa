"""Real podman and buildah from conda-forge, with a storage of their own. No registry is used."""

import json
import os
import subprocess
from pathlib import Path

from .cache import Unavailable, cached, run, tool
from .doubles import write_tree

LIMITS = ("--ulimit=nofile=1024:1024", "--ulimit=nproc=4096:4096")  # buildah's own are above those of some machines


def tools():
    def create(folder):
        conda = tool("micromamba", "mamba", "conda")
        run(
            conda,
            "create",
            "-y",
            "-q",
            "-p",
            folder / "env",
            "--override-channels",
            "-c",
            "conda-forge",
            "podman",
            "buildah",
        )

    return cached("containers", create) / "env"


class Engine:
    def __init__(self, folder):
        if os.geteuid() != 0:
            raise Unavailable("the tests' podman needs root")
        self.folder, prefix = Path(folder), tools()
        settings = {
            "storage.conf": f'[storage]\ndriver = "vfs"\ngraphroot = "{folder}/graph"\nrunroot = "{folder}/run"\n',
            "containers.conf": (
                f'[containers]\ndefault_ulimits = []\n[network]\nnetwork_config_dir = "{folder}/networks"\n'
                '[engine]\nruntime = "runc"\ncgroup_manager = "cgroupfs"\nevents_logger = "none"\nlock_type = "file"\n'
                f'tmp_dir = "{folder}/state"\nconmon_path = ["{prefix}/bin/conmon"]\n'
                f'helper_binaries_dir = ["{prefix}/lib/podman", "{prefix}/libexec/podman", "{prefix}/bin"]\n'
            ),
            ".config/containers/policy.json": json.dumps({"default": [{"type": "insecureAcceptAnything"}]}),
        }
        write_tree(folder, settings)
        self.variables = {
            "HOME": str(folder),
            "PATH": f"{prefix}/bin:/usr/sbin:/usr/bin:/sbin:/bin",
            "CONTAINERS_STORAGE_CONF": f"{folder}/storage.conf",
            "CONTAINERS_CONF": f"{folder}/containers.conf",
            "STORAGE_DRIVER": "vfs",
            "DOCKER_HOST": f"unix://{folder}/no-docker.sock",
        }

    def run(self, *command):
        return run(*command, env=self.variables, stdin=subprocess.DEVNULL)

    def build(self, name, containerfile, context):
        Path(self.folder, "Containerfile").write_text(containerfile)
        options = ("--isolation=chroot", "--pull=never", "--network=host", *LIMITS)
        self.run("buildah", "build", *options, "--file", self.folder / "Containerfile", "--tag", name, context)
