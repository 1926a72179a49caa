import gzip
import hashlib
import lzma
import os
import stat
import tarfile
import tracemalloc

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._errors import GpuFleetError
from ansible_collections.gpufleet.cuda.plugins.module_utils._model.build import Build
from ansible_collections.gpufleet.cuda.plugins.module_utils._store.unpack import unpack
from lab import doubles
from lab.doubles import Link
from lab.mirror import Mirror


@pytest.fixture
def unpacked(tmp_path):
    def run(archive, component="cudnn", version="9.3.0.75", cuda="12", source="tarball", sha256=None, static=False):
        file = tmp_path / "an archive"
        file.write_bytes(archive)
        sha256 = sha256 or hashlib.sha256(archive).hexdigest()
        unpack(Build(component, version, cuda, source, None, sha256, None, static), file.as_uri(), f"{tmp_path}/a/out")
        return tmp_path / "a/out"

    return run


def names(root):
    return sorted(str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir() and path.name[0] != ".")


def test_link_chains_are_kept_and_static_libraries_left_out(unpacked):
    root = unpacked(doubles.tarball(doubles.cudnn("9.3.0.75")))
    assert os.readlink(root / "lib64/libcudnn.so") == "libcudnn.so.9"
    assert os.readlink(root / "lib64/libcudnn.so.9") == "libcudnn.so.9.3.0"
    assert stat.S_IMODE((root / "lib64/libcudnn.so.9.3.0").stat().st_mode) == 0o644
    assert [name for name in names(root) if name.endswith(".a")] == []
    assert (root / "share/doc/cudnn/LICENSE").exists()


def test_static_libraries_come_on_request(unpacked):
    root = unpacked(doubles.tarball(doubles.cudnn("9.3.0.75")), static=True)
    assert (root / "lib64/libcudnn_static.a").read_bytes() == b"!<arch>\n"


def test_what_nvcc_links_by_default_always_comes(unpacked):
    files = {f"lib/{name}.a": b"x" for name in ("libcudart_static", "libcudadevrt", "libnvptxcompiler_static")}
    assert names(unpacked(doubles.tarball(files), "cudart")) == ["lib64/libcudadevrt.a", "lib64/libcudart_static.a"]


def test_a_wheel_gets_the_tarballs_link_chain(unpacked, tmp_path):
    wheel = doubles.write_wheel(tmp_path, "nvidia-cudnn-cu12", "9.3.0.75", doubles.cudnn("9.3.0.75"))
    root = unpacked(wheel.read_bytes(), source="wheel")
    assert os.readlink(root / "lib64/libcudnn_graph.so") == "libcudnn_graph.so.9"
    assert os.readlink(root / "lib64/libcudnn_graph.so.9") == "libcudnn_graph.so.9.3.0"
    assert not (root / "lib64/libcudnn_graph.so.9.3.0").is_symlink()
    assert [name for name in names(root) if name.endswith(".py")] == []


@pytest.mark.parametrize("cuda", ["11", "12"])
def test_cutensor_takes_the_folder_of_its_cuda(unpacked, cuda):
    files = {f"lib/{folder}/libcutensor.so.2": folder.encode() for folder in ("11.0", "11", "12")}
    root = unpacked(doubles.tarball(files), "cutensor", "2.0.2.5", cuda)
    assert names(root) == ["lib64/libcutensor.so.2"]
    assert (root / "lib64/libcutensor.so.2").read_text() == cuda


def test_tensorrts_gzip_and_targets_folder(unpacked):
    files = {
        "lib": Link("targets/x86_64-linux-gnu/lib"),
        "targets/x86_64-linux-gnu/include": Link("../../include"),
        "targets/x86_64-linux-gnu/lib/libnvinfer.so.10": Link("libnvinfer.so.10.8.0"),
        "targets/x86_64-linux-gnu/lib/libnvinfer.so.10.8.0": b"x",
        "include/NvInfer.h": b"x",
        "samples/a.cpp": b"x",
    }
    root = unpacked(gzip.compress(doubles.tar(files)), "tensorrt", "10.8.0.43")
    assert names(root) == ["include/NvInfer.h", "lib64/libnvinfer.so.10", "lib64/libnvinfer.so.10.8.0"]


def test_joined_and_padded_xz_streams(unpacked):
    plain = doubles.tar({"include/a.h": b"0123456789" * 500})
    root = unpacked(lzma.compress(plain[:2000]) + bytes(8) + lzma.compress(plain[2000:]))
    assert (root / "include/a.h").read_bytes() == b"0123456789" * 500


@pytest.mark.parametrize("compress", [lambda data: lzma.compress(data, preset=0), gzip.compress])
def test_memory_does_not_grow_with_the_archive(unpacked, compress):
    archive = compress(doubles.tar({"lib/big": bytes(100 << 20)}))
    tracemalloc.start()
    root = unpacked(archive)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (root / "lib64/big").stat().st_size == 100 << 20
    assert peak < 32 << 20


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: data[:200] + bytes(50) + data[250:],
        lambda data: data + b"trailing",
        lambda data: b"",
    ],
)
def test_any_damage_is_reported_as_the_wrong_checksum_that_it_is(unpacked, damage):
    sound = doubles.tarball(doubles.cudnn("9.3.0.75"))
    with pytest.raises(GpuFleetError, match="Wrong checksum"):
        unpacked(damage(sound), sha256=hashlib.sha256(sound).hexdigest())


def member(name, **fields):
    entry = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(entry, field, value)
    return entry


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"../../escaped": b"x"}, "outside the store"),
        ({"x": member("/escaped")}, "outside the store"),
        ({"lib/a": Link("/etc")}, "points outside"),
        ({"lib/a": Link("../../../escaped")}, "points outside"),
        ({"x": member("top/lib/a", type=tarfile.LNKTYPE, linkname="/etc/passwd")}, "outside the store"),
        ({"x": member("top/lib/a", type=tarfile.CHRTYPE)}, "device"),
        ({"x": member("top/bin/a", mode=0o4755)}, "set-id"),
    ],
)
def test_members_that_could_harm_the_host_are_refused(unpacked, tmp_path, files, complaint):
    with pytest.raises(GpuFleetError, match=complaint):
        unpacked(doubles.tarball(files))
    assert not list(tmp_path.rglob("escaped"))


def test_no_file_is_written_through_a_link(unpacked):
    root = unpacked(doubles.tarball({"include/a.h": b"mine", "lib/x": Link("../include"), "lib/x/a.h": b"other"}))
    assert (root / "include/a.h").read_bytes() == b"mine"


@pytest.mark.parametrize(("name", "complaint"), [("absent.tar.xz", "no such file"), ("", "is a web page")])
def test_what_a_server_gives_in_place_of_the_archive_is_named(tmp_path, name, complaint):
    with Mirror(tmp_path / "mirror").served() as mirror, pytest.raises(GpuFleetError, match=complaint):
        unpack(Build("cudnn", "9", "12", "tarball", sha256="0" * 64), f"{mirror.url}/{name}", f"{tmp_path}/out")
