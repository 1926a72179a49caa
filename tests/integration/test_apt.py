"""Real apt and dpkg, over SSH, with a signed repository on loopback."""

import subprocess

import pytest

from lab import apt
from lab.mirror import Mirror

KEYRING = "/usr/share/keyrings/cuda-archive-keyring.gpg"
ASK = "python3 -c 'import ctypes; print(ctypes.CDLL(\"libcudnn.so.{}\").cudnnGetVersion())'"


def installed(host, pattern):
    listed = host.sh(f"dpkg-query -W -f '${{db:Status-Abbrev}}${{Package}}=${{Version}}\\n' '{pattern}' || true")
    return [line[3:] for line in listed.splitlines() if line.startswith("ii")]


def add_as_nvidia_does(host, mirror, *packages):
    """What cuda-keyring leaves, and then packages that are someone else's."""
    host.write(KEYRING, apt.key("signer.gpg").read_bytes())
    line = f"deb [signed-by={KEYRING}] {mirror.url}/cuda/repos/ubuntu2004/x86_64/ /\n"
    host.write("/etc/apt/sources.list.d/cuda-ubuntu2004-x86_64.list", line)
    pin = "Package: *\nPin: release l=NVIDIA CUDA\nPin-Priority: 600\n"
    host.write("/etc/apt/preferences.d/cuda-repository-pin-600", pin)
    host.sh(f"apt-get update; apt-get install -y {' '.join(packages)}")


def install_driver(host, folder):
    host.write("/tmp/driver.deb", apt.deb(folder, "libnvidia-compute-535", "535.104-0ubuntu1").read_bytes())
    host.sh("dpkg -i /tmp/driver.deb && rm /tmp/driver.deb")


def test_check_install_upgrade_roll_back_change_source_and_remove(with_apt, ubuntu, mirror, tmp_path):
    install_driver(ubuntu, tmp_path)
    before, first = ubuntu.snapshot(), {"gpu_components": "cudnn==9.3", "gpu_cuda": 12}
    checked = with_apt.play("gpu.yml", "--check", **first).ok()
    assert "install libcudnn9-dev-cuda-12 9.3.0.75-1" in checked.host["changes"]
    assert ubuntu.snapshot() == before
    assert mirror.requests(".deb") == []

    run = with_apt.play(**first).ok()
    assert run.host["changes"] == checked.host["changes"]
    assert "load cudnn 9.3.0.75" in run.checks("passed")
    assert with_apt.play(**first).ok().changed == 0
    assert "0 upgraded, 0 newly installed" in ubuntu.sh("apt-get -y dist-upgrade")

    with_apt.play(gpu_components="cudnn==9.10", gpu_cuda=12).ok()
    assert len(installed(ubuntu, "libcudnn9*")) == 3
    assert ubuntu.sh(ASK.format(9), "alice") == "91002"
    with_apt.play("playbooks/rollback.yml").ok()
    assert installed(ubuntu, "libcudnn9*") == ["libcudnn9-cuda-12=9.3.0.75-1", "libcudnn9-dev-cuda-12=9.3.0.75-1"]
    assert with_apt.play("playbooks/rollback.yml").ok().changed == 0

    with_apt.play(**first, gpu_source="tarball").ok()
    assert installed(ubuntu, "libcudnn9*") == []
    assert ubuntu.sh(ASK.format(9), "alice") == "90300"
    assert with_apt.play(**first, gpu_source="apt").ok().host["facts"]["store"]["builds"] == []
    with_apt.play(gpu_components="cudnn", gpu_state="absent").ok()
    assert installed(ubuntu, "libcudnn*") == []
    assert installed(ubuntu, "*nvidia*") == ["libnvidia-compute-535=535.104-0ubuntu1"]


def test_rows_20_and_23_someone_elses_keyring_and_cudnn(with_apt, ubuntu, mirror):
    old = "8.1.1.33-1+cuda11.2"
    add_as_nvidia_does(ubuntu, mirror, f"libcudnn8={old}", f"libcudnn8-dev={old}")
    apt_files = ubuntu.sh("find /etc/apt/sources.list* /usr/share/keyrings -type f | xargs md5sum")
    kept = with_apt.play(gpu_components="cudnn==8", gpu_cuda=11).ok()
    assert (kept.changed, kept.findings()) == (0, ["apt-drift"])

    newer = {"gpu_components": "cudnn==8.9", "gpu_cuda": 11}
    assert "someone else installed" in with_apt.play(**newer).error()
    assert with_apt.play(**newer, gpu_replace_unmanaged=True).ok().findings() == []
    ubuntu.sh("apt-get -y upgrade")
    assert installed(ubuntu, "libcudnn8") == ["libcudnn8=8.9.6.50-1+cuda11.8"]
    assert ubuntu.sh("find /etc/apt/sources.list* /usr/share/keyrings -type f | xargs md5sum") == apt_files
    with_apt.play("playbooks/rollback.yml").ok()
    assert installed(ubuntu, "libcudnn8") == [f"libcudnn8={old}"]


def test_a_package_that_could_not_be_given_back_is_not_taken_over(with_apt, ubuntu, tmp_path):
    ubuntu.write("/tmp/theirs.deb", apt.deb(tmp_path, "libcudnn8", "8.0.5.39-1+cuda11.1").read_bytes())
    ubuntu.sh("dpkg -i /tmp/theirs.deb")
    refused = with_apt.play(gpu_components="cudnn==8.9", gpu_cuda=11, gpu_replace_unmanaged=True)
    assert "could not be given back" in refused.error()
    assert installed(ubuntu, "libcudnn8") == ["libcudnn8=8.0.5.39-1+cuda11.1"]


def test_apt_goes_through_the_proxy_for_as_long_as_one_is_named(with_apt, ubuntu, mirror, tmp_path):
    (tmp_path / "proxy").symlink_to(mirror.root)
    proxy = Mirror(tmp_path / "proxy")
    with proxy.served():
        with_apt.play(gpu_components="cudnn==8.9", gpu_cuda=11, gpu_mirror_proxy=proxy.url).ok()
    assert proxy.requests(".deb")
    assert not mirror.requests(".deb")
    with_apt.play(gpu_components="cudnn==9", gpu_cuda=12).ok()
    assert mirror.requests(".deb")
    assert proxy.url not in ubuntu.sh("apt-config dump")


def test_rows_19_and_21_sources_are_mended_and_the_whole_set_is_pinned(with_apt, ubuntu, mirror):
    url = f"{mirror.url}/cuda/repos/ubuntu2004/x86_64"
    ubuntu.write("/usr/share/keyrings/rotated.gpg", apt.key("stranger.gpg").read_bytes())
    ubuntu.write("/etc/apt/sources.list.d/cuda.list", f"# old\ndeb {url} /\n")
    stanza = f"Types: deb\nURIs: {url}/\nSuites: /\nSigned-By: /usr/share/keyrings/rotated.gpg\n"
    ubuntu.write("/etc/apt/sources.list.d/cuda-old.sources", stanza)
    assert "Conflicting values" in ubuntu.sh("apt-cache policy 2>&1 || true")
    (finding,) = with_apt.play("playbooks/audit.yml").ok().host["findings"]
    assert finding["id"] == "apt-source-conflict"
    assert "/etc/apt/sources.list.d/cuda.list:2 (no key)" in finding["evidence"][1]

    assert with_apt.play(gpu_components="tensorrt", gpu_cuda=12).ok().findings() == []
    assert ubuntu.sh("cat /etc/apt/sources.list.d/cuda-old.sources.orig") == stanza.strip()
    ubuntu.sh("rm /etc/apt/preferences.d/gpufleet-cuda && apt-get -y dist-upgrade")  # the packages' own pins hold
    assert [name.partition("=")[2] for name in installed(ubuntu, "libnv*")] == ["10.13.2.6-1+cuda12.9"] * 5


def test_row_22_nothing_may_bring_or_replace_a_driver(with_apt, ubuntu, mirror, tmp_path):
    add_as_nvidia_does(ubuntu, mirror)
    install_driver(ubuntu, tmp_path)
    with_apt.variables.update(gpu_cuda=12, gpu_dev=False)
    assert "depends on cuda-drivers" in with_apt.play(gpu_components="nccl==2.18").error()
    assert "libnvidia-compute-535 535.230-1 in place of" in with_apt.play(gpu_components="nccl==2.19").error()
    assert installed(ubuntu, "libn[cv][ci]*") == ["libnvidia-compute-535=535.104-0ubuntu1"]


def test_a_wrong_key_or_a_bad_signature_leaves_apt_as_it_was(with_apt, ubuntu, repository):
    before, request = ubuntu.snapshot(), {"gpu_components": "cudnn", "gpu_cuda": 12}
    assert "NO_PUBKEY" in with_apt.play(**request, gpu_repo_key=apt.key("stranger.pub")).error()
    (repository / "3bf863cc.pub").write_bytes(apt.key().read_bytes())
    assert "not EB693B3035CD5710E231E123A4B469963BF863CC" in with_apt.play(**request, gpu_repo_key="").error()
    signed = repository / "InRelease"
    signed.write_text(signed.read_text().replace("Origin: NVIDIA", "Origin: ELSEWHERE"))
    assert "BADSIG" in with_apt.play(**request).error()
    assert ubuntu.snapshot() == before


def test_a_busy_library_a_held_lock_and_an_interrupted_dpkg(with_apt, ubuntu):
    with_apt.variables.update(gpu_cuda=12)
    with_apt.play(gpu_components="cudnn==8.9.6").ok()
    job = "python3 -c 'import ctypes; ctypes.CDLL(\"libcudnn.so.8\"); print(flush=True); input()'"
    with subprocess.Popen(ubuntu.ssh(job, "alice"), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as running:
        running.stdout.readline()
        assert "python3 (pid" in with_apt.play(gpu_components="cudnn==8.9.7").error()
        running.communicate(b"\n")

    # dpkg is killed after it has unpacked the packages.
    ubuntu.write(
        "/usr/local/sbin/dpkg", '#!/bin/sh\ncase "$*" in *--configure*) kill -9 $$;; esac\nexec /usr/bin/dpkg "$@"\n'
    )
    ubuntu.sh(
        "chmod +x /usr/local/sbin/dpkg; echo 'Dir::Bin::dpkg \"/usr/local/sbin/dpkg\";' > /etc/apt/apt.conf.d/1kill"
    )
    assert "apt failed while installing" in with_apt.play(gpu_components="cudnn==8.9.7").error()
    assert installed(ubuntu, "libcudnn8*") == []
    ubuntu.sh("rm /usr/local/sbin/dpkg /etc/apt/apt.conf.d/1kill")

    hold = "import fcntl, time; it = open('/var/lib/dpkg/lock-frontend', 'w'); fcntl.lockf(it, 2); print(flush=True)"
    with subprocess.Popen(ubuntu.ssh(f'python3 -c "{hold}; time.sleep(7)"'), stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        finishing = with_apt.play(gpu_components="cudnn==8.9.7").ok()
    assert finishing.host["facts"]["apt"]["last_run"] == finishing.report["run"]
    assert ubuntu.sh(ASK.format(8), "alice") == "8907"
    assert ubuntu.sh("dpkg --audit") == ""


@pytest.mark.parametrize(
    ("release", "theirs", "versions"),
    [
        ("11-3", ["libcusparse-11-3=11.5.0.58-1"], ["11.5.1.109", "10.2.4.109", "11.1.2.109", "11.5.0.58"]),
        ("12-6", [], ["12.6.4.1", "10.3.7.77", "11.7.1.2", "12.5.4.2"]),
    ],
)
def test_the_dev_packages_follow_nvcc_and_the_runtime(with_apt, ubuntu, mirror, release, theirs, versions):
    add_as_nvidia_does(ubuntu, mirror, f"cuda-nvcc-{release}", *theirs)
    with_apt.play(gpu_components="cusparse,cublas,cusolver,curand", gpu_dependencies=True).ok()
    names = [f"lib{name}-dev-{release}" for name in ("cublas", "curand", "cusolver", "cusparse")]
    assert installed(ubuntu, "libcu*-dev-*") == [f"{name}={its}-1" for name, its in zip(names, versions, strict=True)]
    assert set(theirs) <= set(installed(ubuntu, "libcu*"))
    if release == "11-3":
        # Another release goes beside it, and what an admin has changed since stays.
        ubuntu.sh(
            "apt-get install -y --allow-downgrades libcublas-11-3=11.4.2.10064-1 libcublas-dev-11-3=11.4.2.10064-1"
        )
        before = installed(ubuntu, "*-11-3")
        with_apt.play(gpu_components="curand", gpu_cuda=12.6).ok()
        assert installed(ubuntu, "*-11-3") == before
        assert ubuntu.sh("realpath /usr/local/cuda") == "/usr/local/cuda-11.3"


def test_deepspeed_compiles_against_nvidias_real_headers(with_apt, ubuntu, mirror):
    tools = apt.of_the_distribution("ubuntu2004", "pdsh", "expect", "ninja-build", "g++")
    apt.publish(mirror.root / "distribution", tools, label="Distribution")
    ubuntu.write("/etc/apt/sources.list.d/tools.list", f"deb [signed-by={KEYRING}] {mirror.url}/distribution/ /\n")
    add_as_nvidia_does(ubuntu, mirror, "cuda-nvcc-11-7")
    ubuntu.sh("echo NCCL_IB_DISABLE=1 > .deepspeed_env", "alice")
    with_apt.variables.update(
        gpu_deepspeed_user="alice", gpu_deepspeed_environment="/srv/venv", gpu_deepspeed_env={"NCCL_DEBUG": "WARN"}
    )
    assert "compile the four headers" in with_apt.play("playbooks/deepspeed.yml").ok().checks("passed")
    assert installed(ubuntu, "libcu*-dev-*") == [
        "libcublas-dev-11-7=11.10.3.66-1",
        "libcurand-dev-11-7=10.2.10.91-1",
        "libcusolver-dev-11-7=11.4.0.1-1",
        "libcusparse-dev-11-7=11.7.4.91-1",
    ]
    assert with_apt.play("playbooks/deepspeed.yml").ok().changed == 0
    lines = ubuntu.sh("command -v pdsh expect ninja >/dev/null && cat .deepspeed_env", "alice").splitlines()
    assert [line.partition(":")[0] for line in lines] == ["NCCL_IB_DISABLE=1", "NCCL_DEBUG=WARN", "PATH=/srv/venv/bin"]

    ubuntu.sh("echo '#error broken' > /usr/local/cuda/include/cusolverDn.h")
    assert "#error broken" in with_apt.play("playbooks/deepspeed.yml", gpu_verify=False).error()


def test_of_two_majors_one_has_the_headers(with_apt, ubuntu):
    with_apt.variables.update(gpu_cuda=12, gpu_verify=False)
    with_apt.play(gpu_components="cudnn==8").ok()
    with_apt.play(gpu_components="cudnn==9.3").ok()
    assert installed(ubuntu, "libcudnn*-dev*") == ["libcudnn9-dev-cuda-12=9.3.0.75-1"]
    assert [ubuntu.sh(ASK.format(major)) for major in (8, 9)] == ["8907", "90300"]
    assert with_apt.play(gpu_components="cudnn==8,cudnn==9").ok().changed == 0
