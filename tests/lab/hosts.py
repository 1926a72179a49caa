"""Throwaway hosts: an overlay on a root file system, in its own mount and PID namespaces, with sshd on loopback."""

import contextlib
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

from .cache import Unavailable, run, tool
from .images import layers

_BOOT = """
set -e
cd "$1"
mount -t overlay overlay -o "lowerdir=$2,upperdir=$1/upper,workdir=$1/work" root
n=0
while IFS= read -r folder; do
    n=$((n + 1)) && mkdir -p "root$folder" upper$n work$n
    mount -t overlay overlay -o "lowerdir=$folder,upperdir=$1/upper$n,workdir=$1/work$n" "root$folder"
done < borrowed
while read -r mode inside folder; do
    mkdir -p "root$inside" && mount --bind -o "$mode" "$folder" "root$inside"
done < shared
mount --rbind /dev root/dev
mount -t proc proc root/proc
mount -t sysfs -o ro sysfs root/sys
mkdir -p root/run/sshd root/root/.ssh root/.old
cp key.pub root/root/.ssh/authorized_keys
cd root
pivot_root . .old
umount -l /.old
rmdir /.old
useradd --create-home --password '*' alice
cp -r /root/.ssh /home/alice/ && chown -R alice: /home/alice/.ssh
ldconfig
# The shell stays as process 1, to collect orphans. The kernel is this machine's, so nothing may load modules into it,
# take them out, or reboot it.
setpriv --bounding-set -sys_module,-sys_boot /usr/sbin/sshd -D -e -p "$3" \
    -o ListenAddress=127.0.0.1 -o UsePAM=no & wait
"""
_SSH_OPTIONS = ["-F", "/dev/null", "-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null", "-oLogLevel=ERROR"]


class Host:
    def __init__(self, folder, port, description, options=()):
        self.folder, self.port, self.description = folder, port, description
        self._options = [*_SSH_OPTIONS, *options]

    @property
    def variables(self):
        return {
            "ansible_host": "127.0.0.1",
            "ansible_port": self.port,
            "ansible_user": "root",
            "ansible_ssh_private_key_file": f"{self.folder}/key",
            "ansible_ssh_common_args": " ".join(_SSH_OPTIONS),
        }

    def ssh(self, command, user="root"):
        return ["ssh", *self._options, "-i", f"{self.folder}/key", "-p", str(self.port), f"{user}@127.0.0.1", command]

    def sh(self, command, user="root"):
        return run(*self.ssh(command, user), stdin=subprocess.DEVNULL).strip()

    def put(self, folder, tar_bytes):
        command = f"mkdir -p '{folder}' && cd '{folder}' && tar -x --strip-components=1 && chmod -R a+rX ."
        subprocess.run(self.ssh(command), input=tar_bytes, check=True)

    def write(self, path, content):
        data = content.encode() if isinstance(content, str) else content
        subprocess.run(self.ssh(f"mkdir -p $(dirname {path}) && cat > {path}"), input=data, check=True)

    def snapshot(self):
        """Every path that a run might touch, with its type, mode, owner, link target and content."""
        where = "/etc /opt /usr/local /usr/include /srv /home /tmp /var/tmp /var/lib"
        listing = f"find {where} -printf '%p %y %m %u %l\\n'"
        return self.sh(f"{{ {listing}; find /etc /opt /usr/local -type f -exec md5sum {{}} +; }} | sort").splitlines()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def started(system, *extra_layers, borrowed=(), shared=()):
    """`extra_layers` are folders laid over the system's, the topmost first.

    `borrowed` folders of this machine appear under the same path, and what the host writes there is thrown away.
    Each of `shared` is a folder of this machine, where the host mounts it, and whether read-only.
    """
    stack, description = layers(system)
    stack = [*extra_layers, *stack]
    folder, port = Path(tempfile.mkdtemp(prefix="gpufleet-host-")), free_port()
    for name in ("upper", "work", "root"):
        (folder / name).mkdir()
    (folder / "upper").chmod(0o755)
    (folder / "borrowed").write_text("".join(f"{path}\n" for path in borrowed))
    mounts = [f"{'ro' if read_only else 'rw'} {inside} {path}\n" for path, inside, read_only in shared]
    (folder / "shared").write_text("".join(mounts))
    run(tool("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", folder / "key")
    boot = ["sh", "-c", _BOOT, "boot", folder, ":".join(map(str, stack)), str(port)]
    with open(folder / "log", "w") as log:
        process = subprocess.Popen(
            [tool("unshare"), "--mount", "--pid", "--kill-child", *boot],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"},
        )
    try:
        _wait_for_sshd(process, folder / "log")
        # A new connection costs more than most commands do. The shared one ends with the host.
        one_connection = ["-oControlMaster=auto", "-oControlPersist=yes", f"-oControlPath={folder}/ssh-%r"]
        yield Host(folder, port, description, one_connection)
    finally:
        process.kill()
        process.wait()
        shutil.rmtree(folder, ignore_errors=True)


def _wait_for_sshd(process, log):
    deadline = time.monotonic() + 60
    while "Server listening" not in log.read_text():
        if process.poll() is not None or time.monotonic() > deadline:
            raise Unavailable(f"a test host did not start: {log.read_text().strip()}")
        time.sleep(0.05)
