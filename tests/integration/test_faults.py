"""Faults on a real host. Each test checks what is left, and then converges it."""

import subprocess

import pytest

from lab import doubles, kills, venvs
from lab.venvs import SITE, cuda_wheels, cudnn_wheel, put_environment, torch

ASK = "python3 -c 'import ctypes; print(ctypes.CDLL(\"libcudnn.so.9\").cudnnGetVersion())'"


def test_a_kill_at_every_step_leaves_a_whole_library_and_the_next_run_converges():
    scenes, said = kills.killed("steps")
    assert len(scenes) == 8
    assert all(count > 5 and not faults for count, faults in scenes), said


def test_a_dropped_connection(remote, host, mirror):
    remote.play(gpu_components="cudnn==9.1").ok()
    hang_up = (
        "for it in /proc/[0-9]*; do grep -qa '^sshd: root@' $it/cmdline && echo ${it#/proc/}; done | xargs kill -9"
    )
    mirror.on_request = lambda path: path.endswith(".xz") and subprocess.run(host.ssh(hang_up), check=False)
    assert remote.play(gpu_components="cudnn==9.3").host["status"] == "unreachable"
    assert host.sh(ASK, "alice") in ("90100", "90300")
    mirror.on_request = lambda path: None
    remote.play(gpu_components="cudnn==9.3").ok()
    assert host.sh(f"{ASK}; ls /opt/gpufleet", "alice").split() == [
        "90300",
        "builds",
        "current",
        "generations",
        "state.json",
    ]


@pytest.mark.parametrize(("fault", "cause"), [("size=1m", "MiB free"), ("ro", "ead-only"), ("noexec", "noexec")])
def test_a_disk_that_cannot_take_the_store(remote, host, mirror, fault, cause):
    mirror.add_cudnn("9.5.0.50", doubles.tarball({**doubles.cudnn("9.5.0.50"), "lib/libfiller.so.1": bytes(2 << 20)}))
    host.sh(f"mount -t tmpfs -o mode=755,{fault} tmpfs /opt")
    before = host.snapshot()
    assert cause in remote.play(gpu_components="cudnn==9.5").error()
    assert host.snapshot() == before
    host.sh("mount -o remount,size=20m,rw,exec /opt")
    remote.play(gpu_components="cudnn==9.5").ok()
    assert host.sh(ASK, "alice") == "90500"


# A FUSE mount whose server never answers.
HANG = """
import ctypes, os
os.mkdir("/srv/nfs")
options = "fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other" % os.open("/dev/fuse", os.O_RDWR)
print(ctypes.CDLL(None).mount(b"hung", b"/srv/nfs", b"fuse", 0, options.encode()), flush=True)
input()
"""
MESS = f"""
cd /srv && ln -s loop loop && ln -s nfs/deep link && mkdir -m 0 /home/bob
mkdir -p odd/{SITE}/torch-1.dist-info odd/{SITE}/nvidia_x-1.dist-info "$(printf 'a \\377')/{SITE}" && cd odd/{SITE}
mkfifo ../../../pyvenv.cfg torch-1.dist-info/METADATA a.pth /usr/local/lib/libcublas.so.12
head -c 3000 /dev/urandom > nvidia_x-1.dist-info/RECORD
cp -r nvidia_x-1.dist-info /srv/a*/{SITE} && touch "$(echo /srv/a*)/pyvenv.cfg"
head -c 100 /bin/sh > /usr/local/lib/libcudnn.so.8 && ln -s libnccl.so.2 /usr/local/lib/libnccl.so.2
echo 'export LD_LIBRARY_PATH=/srv/link/lib:/srv/loop:/srv/nfs/lib; . /srv/nfs/profile' >> /home/alice/.profile
head -c 200 /etc/ld.so.cache > /tmp/cache && mv /tmp/cache /etc/ld.so.cache
"""


def test_the_facts_arrive_from_a_host_in_a_mess(remote, host):
    put_environment(host, "/srv/z sound", torch("2.5.1", "9.1.0.70"), cuda_wheels(), cudnn_wheel("9.1.0.70"))
    host.sh(MESS)
    host.write("/root/hang.py", HANG)
    remote.hosts["gpu01"]["ansible_user"] = "alice"
    host.sh("echo LANG=de_DE.ISO-8859-1 LC_ALL=de_DE.ISO-8859-1 | tr ' ' '\\n' >> /home/alice/.bashrc")
    with subprocess.Popen(host.ssh("python3 hang.py"), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdout.readline() == b"0\n"
        entry = (
            remote.play("playbooks/audit.yml", gpu_environments="/srv/link/venv", gpu_binaries="/srv/loop").ok().host
        )
        server.communicate(b"\n")
    found = {item["path"]: item["frameworks"] for item in entry["facts"]["environments"]}
    assert found["/srv/z sound"][0]["loads"]["libcudnn.so.9"]["version"] == "9.1.0.70"
    assert "/srv/a \ufffd" in found
    for said in ("The mount /srv/nfs does not answer", "/srv/link/venv could not", "/srv/loop could not", "/home/bob"):
        assert said in " ".join(entry["notes"])


def test_a_users_files_make_root_run_and_write_nothing(remote, host):
    frameworks = torch("2.5.1", "9.1.0.70"), venvs.tensorflow("2.18.0", "9.3.0.75")
    put_environment(host, "/srv/venv", *frameworks, cuda_wheels(), cudnn_wheel("9.1.0.70"))
    doubles.write_wheel(remote.wheels, "nvidia-cudnn-cu12", "9.3.0.75", venvs.cudnn("9.3.0.75"))
    trap = "printf '#!/bin/sh\\ntouch /etc/ran\\n' > bin/python3.11 && chmod +x bin/python3.11"
    host.sh(f"cd /srv/venv && {trap} && ln -s /etc .gpufleet-repair", "alice")
    before = host.snapshot()
    assert "Permission denied" in remote.play("playbooks/repair.yml", gpu_environments="/srv/venv").error()
    assert host.snapshot() == before
