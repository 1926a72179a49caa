import platform
import random
import re
import subprocess

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._loader.cache import parse_cache, read_cache
from ansible_collections.gpufleet.cuda.plugins.module_utils._loader.elf import Elf, ElfError, Import
from lab import doubles
from lab.cache import tool


@pytest.fixture(params=["gnu", "sysv"])
def pair(request, tmp_path):
    style = f"-Wl,--hash-style={request.param}"
    (tmp_path / "map").write_text("V1 { global: one; answer; }; V2 { global: two; } V1;")
    source = "const int answer = 42; void one(void) {} void two(void) {}"
    provider = doubles.shared_object("libp.so.1", source, style, f"-Wl,--version-script={tmp_path}/map")
    (tmp_path / "libp.so.1").write_bytes(provider)
    source = "void two(void), plain(void), maybe(void) __attribute__((weak)); void f(void) { two(); plain(); maybe(); }"
    flags = (style, f"{tmp_path}/libp.so.1", "-nostdlib", "-Wl,--disable-new-dtags,-rpath,$ORIGIN/x")
    (tmp_path / "user.so").write_bytes(doubles.shared_object("user.so", source, *flags))
    return tmp_path


def test_the_dynamic_section_and_imports(pair):
    with Elf(f"{pair}/user.so") as elf:
        assert (elf.soname, elf.needed, elf.rpath, elf.runpath) == ("user.so", ["libp.so.1"], "$ORIGIN/x", None)
        assert elf.version_needs() == {"libp.so.1": ["V2"]}
        assert set(elf.imports()) == {Import("two", "V2", "libp.so.1"), Import("plain", None, None)}
        assert not elf.defines("two")


def test_symbols_are_found_by_hash(pair):
    with Elf(f"{pair}/libp.so.1") as elf:
        assert [elf.defines("two", version) for version in (None, "V2", "V1")] == [True, True, False]
        assert not elf.defines("three")
        assert elf.data("answer", 4) == (42).to_bytes(4, "little")


def test_damage_only_ever_raises_our_error(pair):
    chance, refused = random.Random(1), 0
    for name in ["libp.so.1", "user.so"] * 300:
        data = bytearray((pair / name).read_bytes())
        for _ in range(chance.randint(1, 30)):
            data[chance.choice([chance.randrange(1500), chance.randrange(len(data))])] = chance.choice([0, 127, 255])
        (pair / "damaged").write_bytes(data[: chance.choice([None, None, chance.randrange(len(data))])])
        try:
            with Elf(f"{pair}/damaged") as elf:
                elf.imports(), elf.version_needs(), elf.defines("two", "V2"), elf.data("answer", 4)
        except ElfError:
            refused += 1
    assert 100 < refused < 600


def test_the_cache_agrees_with_ldconfig():
    listing = subprocess.check_output([tool("/sbin/ldconfig", "ldconfig"), "-p"], text=True)
    expected = {}
    for soname, path in re.findall(r"\t(\S+) \(libc6,(?:x86-64|AArch64)(?:, OS ABI[^)]*)?\) => (.+)", listing):
        expected.setdefault(soname, []).append(path)
    assert "libc.so.6" in expected
    assert read_cache() == expected


def test_a_cut_cache_is_an_empty_one():
    with open("/etc/ld.so.cache", "rb") as file:
        assert parse_cache(file.read(200), platform.machine()) == {}
