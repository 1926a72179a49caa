"""Debian 13's Slurm, promtool and node-exporter, as layers for a throwaway host."""

import contextlib

from . import hosts
from .cache import cached, run

_SLURM_CONF = """
ClusterName=lab
SlurmctldHost=head(10.9.0.1)
SlurmUser=root
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
ReturnToService=2
SlurmdParameters=config_overrides
StateSaveLocation=/var/spool/slurmctld
SlurmdSpoolDir=/var/spool/slurmd
SlurmctldLogFile=/var/log/slurmctld.log
SlurmdLogFile=/var/log/slurmd.log
NodeName=gpu01 NodeAddr=10.9.0.1 CPUs=1
PartitionName=all Nodes=ALL Default=YES
"""
# Slurm's daemons listen on every address, so they get a network of their own, which its commands enter.
_START_SLURM = """
set -e
for name in slurmctld slurmd slurmstepd; do ln -s $name-wlm /usr/sbin/$name; done
mkdir -p /run/munge /etc/munge /var/lib/munge /var/log/munge /var/spool/slurmctld /var/spool/slurmd
echo 10.9.0.1 head gpu01 >> /etc/hosts
mungekey --create --force && munged --force
touch /run/net /run/uts
unshare --net=/run/net --uts=/run/uts sh -ec '
    hostname head; ip link set lo up; ip address add 10.9.0.1/24 dev lo; slurmctld; slurmd -N gpu01'
for name in scontrol squeue sinfo sbatch; do
    printf '#!/bin/sh\\nexec nsenter --net=/run/net --uts=/run/uts /usr/bin/%s "$@"\\n' $name > /usr/local/bin/$name
    chmod +x /usr/local/bin/$name
done
timeout 60 sh -c 'until sinfo --noheader --format=%T | grep -qx idle; do sleep 0.2; done'
"""


def layer(name, *packages):
    """The files of these packages and of what they need. No script of theirs is run."""

    def unpack(folder):
        with hosts.started("debian13") as host:
            host.write("/etc/resolv.conf", run("cat", "/etc/resolv.conf"))
            host.sh("apt-get clean && apt-get update")
            host.sh(f"apt-get install -y --download-only --no-install-recommends {' '.join(packages)}")
            for deb in host.folder.glob("upper/var/cache/apt/archives/*.deb"):
                if deb.is_file():  # and not the overlay's mark for one that was cleaned away
                    run("dpkg-deb", "-x", deb, folder)

    return cached(f"roots/{name}", unpack)


def with_prometheus():
    return hosts.started("debian13", layer("prometheus", "promtool", "prometheus-node-exporter"))


@contextlib.contextmanager
def with_slurm():
    """A cluster of one node, gpu01."""
    with hosts.started("debian13", layer("slurm", "slurmctld", "slurmd", "slurm-client", "munge", "iproute2")) as host:
        host.write("/etc/slurm/slurm.conf", _SLURM_CONF)
        host.write("/etc/slurm/cgroup.conf", "CgroupPlugin=disabled\n")
        host.sh(_START_SLURM)
        yield host
