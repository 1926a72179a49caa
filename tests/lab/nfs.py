"""Linux's real NFS server and clients, all in one qemu guest and over its loopback.

Each client has its own /etc, /var/lib, name and boot id. `nosharecache` gives it caches and locks of its own too.
"""

import contextlib
import shlex
import subprocess

from . import guest, hosts
from .cache import cached, run

_SERVE = """
set -e
dpkg -i /root/debs/*.deb
mkdir -p /export /sw /run/nodes && mount --bind --make-private /run/nodes /run/nodes
echo '/export 127.0.0.1(rw,no_root_squash,no_subtree_check,fsid=0)' > /etc/exports
printf '[nfsd]\\ngrace-time=10\\nlease-time=10\\n' >> /etc/nfs.conf
systemctl restart nfs-server
"""
_JOIN = """
set -e
cd /run/nodes && mkdir {name} && cd {name} && mkdir etc etc.work lib && touch mnt uts
echo boot-of-{name} > boot_id
unshare --mount=mnt --uts=uts sh -ec '
    hostname {name}
    mount -t nfs -o nosharecache,{options} 127.0.0.1:{path} /sw
    mount -t overlay overlay -o lowerdir=/etc,upperdir=etc,workdir=etc.work /etc
    mount --bind lib /var/lib
    mount --bind boot_id /proc/sys/kernel/random/boot_id'
"""


class Client(hosts.Host):
    def __init__(self, server, name):
        super().__init__(server.folder, server.port, f"the NFS client {name}")
        self.name = name

    def ssh(self, command, user="root"):
        enter = f"nsenter --mount=/run/nodes/{self.name}/mnt --uts=/run/nodes/{self.name}/uts"
        become = "" if user == "root" else "setpriv --reuid=65534 --regid=65534 --clear-groups"
        return super().ssh(f"{enter} {become} sh -c {shlex.quote(command)}")


def _download(folder):
    with hosts.started("debian12") as host:
        host.write("/etc/resolv.conf", run("cat", "/etc/resolv.conf"))
        host.sh("apt-get clean && apt-get update")
        host.sh("apt-get install -y --download-only --no-install-recommends nfs-kernel-server")
        (folder / "debs.tar").write_bytes(
            subprocess.check_output(host.ssh("cd /var/cache/apt && tar -c archives/*.deb"))
        )


@contextlib.contextmanager
def clients(**options):
    """Each name with its options for mounting /sw."""
    debs = cached("debs/nfs-server", _download) / "debs.tar"
    with guest.started() as server:
        server.put("/root/debs", debs.read_bytes())
        server.sh(_SERVE)
        for name, its in options.items():
            # Versions before 4 know no common root of the exports.
            server.sh(_JOIN.format(name=name, options=its, path="/export" if "vers=3" in its else "/"))
        yield {name: Client(server, name) for name in options}
