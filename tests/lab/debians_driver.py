"""Debian's real packages of NVIDIA's driver, as a repository on loopback."""

import io
import shutil
import subprocess
import tarfile

from . import apt, hosts
from .cache import cached

PACKAGES = "nvidia-open-kernel-dkms libcuda1 nvidia-smi nvidia-persistenced"
_FETCH = """
set -e
sed -i 's/ main$/ main contrib non-free non-free-firmware/' /etc/apt/sources.list
apt-get update; apt-get clean
apt-get install -y -d --no-install-recommends {}
"""


def offer_to(host, mirror, system, *layers):
    """As the host's only source. `system` and `layers` are those that it was started with."""

    def fetch(folder):
        with hosts.started(system, *layers) as other:
            other.sh(_FETCH.format(f"{PACKAGES} gcc g++ make openssl"))
            packed = subprocess.check_output(other.ssh("cd /var/cache/apt/archives && tar -c *.deb"))
        with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
            for member in archive:
                with open(folder / member.name.replace("%", ""), "wb") as file:
                    shutil.copyfileobj(archive.extractfile(member), file)

    debs = cached(f"debs/{system}-driver", fetch).glob("*.deb")
    apt.publish(mirror.root / "debian", debs, label="Debian")
    host.write("/etc/apt/trusted.gpg.d/lab.gpg", apt.key("signer.gpg").read_bytes())
    host.write("/etc/apt/sources.list", f"deb {mirror.url}/debian/ /\n")
    host.sh("rm -f /var/lib/apt/lists/*_*")
