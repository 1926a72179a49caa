"""A rootless store. What happens outside the prefix is tested on real hosts, in tests/integration."""

import json
import os
import platform
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._errors import GpuFleetError
from ansible_collections.gpufleet.cuda.plugins.module_utils._store.generation import integrity_check
from lab import doubles
from lab.stores import StoreBench


@pytest.fixture
def bench(tmp_path):
    return StoreBench(tmp_path)


def test_a_second_run_needs_no_archive_and_changes_nothing(bench):
    archive = bench.archive("9.3.0.75")
    assert bench.install(archive).changes == ["fetch cudnn 9.3.0.75 for CUDA 12", "switch to generation 1"]
    assert bench.version() == 90300
    before = bench.snapshot()
    (bench.folder / "cudnn-9.3.0.75.tar.xz").unlink()
    assert bench.install(archive).changes == []
    assert bench.snapshot() == before


def test_check_mode_tells_the_same_changes_and_writes_nothing(bench):
    for version in ("9.1.0.70", "9.2.0.82", "9.3.0.75"):
        before = bench.snapshot()
        predicted = bench.install(version, check_mode=True, keep_generations=2)
        assert bench.snapshot() == before
        actual = bench.install(version, keep_generations=2)
        assert (predicted.changes, predicted.after) == (actual.changes, actual.after)


def test_everything_is_world_readable_under_any_umask(bench):
    umask = os.umask(0o077)
    try:
        bench.install("9.3.0.75")
    finally:
        os.umask(umask)
    paths = [bench.prefix.parent, bench.prefix, *bench.prefix.rglob("*")]
    closed = [path.name for path in paths if ~path.stat().st_mode & (0o005 if path.is_dir() else 0o004)]
    assert closed == [".lock"]


def test_two_majors_share_a_generation_and_the_first_named_gives_the_headers(bench):
    bench.install("9.3.0.75")
    bench.install("8.9.7.29")
    assert (bench.version(8), bench.version(9)) == (8907, 90300)
    assert os.readlink(bench.prefix / "current/lib64/libcudnn.so") == "libcudnn.so.8"
    assert bench.install("9.3.0.75").changes == []
    bench.install("9.3.0.75", "8.9.7.29")
    assert "CUDNN_MAJOR 9" in (bench.prefix / "current/include/cudnn_version.h").read_text()
    assert not (bench.prefix / "current/lib64/libcudnn_ops_infer.so").exists()


def test_asking_for_an_installed_major_with_its_headers_moves_them_back(bench):
    bench.install("9.3.0.75")
    bench.install("8.9.7.29")
    again = bench.archive("9.3.0.75", headers=True)
    assert bench.install(again).changes == ["switch to generation 3"]
    assert os.readlink(bench.prefix / "current/lib64/libcudnn.so") == "libcudnn.so.9"
    assert "CUDNN_MAJOR 9" in (bench.prefix / "current/include/cudnn_version.h").read_text()
    assert (bench.install(again).changes, bench.version(8)) == ([], 8907)


def test_a_recorded_path_works_for_as_long_as_its_build_is_installed(bench):
    bench.install(bench.archive("12.4.5.8", "cublas"), "9.1.0.70")
    recorded = bench.prefix / "generations/1/lib64/libcublas.so"
    content = recorded.read_bytes()
    for version in ("9.2.0.82", "9.3.0.75", "9.1.0.70", "9.5.0.50"):
        bench.install(version, keep_generations=1)
        assert recorded.read_bytes() == content
    assert len(os.listdir(bench.prefix / "builds")) == 2
    bench.install(remove=[("cublas", None)], keep_generations=2)
    bench.roll_back()
    assert recorded.read_bytes() == content
    bench.install(remove=[("cublas", None)], keep_generations=1)
    assert "1" not in bench.generations()


def test_a_job_that_was_started_through_a_recorded_path_keeps_one_version(bench):
    bench.install("9.1.0.70")
    bench.install(bench.archive("12.4.5.8", "cublas"), keep_generations=1)
    code = "import ctypes, sys; l = ctypes.CDLL(sys.argv[1]); print(flush=True); input(); print(l.cudnnGetVersion())"
    command = [sys.executable, "-c", code, f"{bench.prefix}/generations/1/lib64/libcudnn.so.9"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as job:
        job.stdout.readline()
        bench.install("9.3.0.75", keep_generations=1)
        assert job.communicate("\n")[0] == "90100\n"


def test_stubs_are_found_by_the_linker_after_the_libraries_and_never_by_the_loader(bench):
    bench.install(bench.archive("12.4.5.8", "cublas"))
    folder = bench.prefix / "generations/1/lib64"
    said = bench.shell('echo "$LIBRARY_PATH" && echo "$LD_LIBRARY_PATH"')
    assert said.splitlines() == [f"{folder}:{folder}/stubs", str(folder)]


def test_components_that_a_run_does_not_name_stay(bench):
    cublas = bench.archive("12.4.5.8", "cublas")
    bench.install(cublas)
    assert [line.split()[0] for line in bench.install("9.3.0.75").after] == ["cublas", "cudnn"]
    assert bench.install(cublas).changes == []
    assert (bench.prefix / "current/pkg-config/cublas.pc").read_text().splitlines() == [
        f"cudaroot={bench.prefix}/generations/2",
        "libdir=${cudaroot}/lib64",
    ]


def test_without_dev_there_are_no_headers_link_names_or_stubs(bench):
    bench.install(bench.archive("12.4.5.8", "cublas", dev=False))
    assert sorted(os.listdir(bench.prefix / "current/lib64")) == ["libcublas.so.12", "libcublas.so.12.4.5.8"]
    assert os.listdir(bench.prefix / "current/include") == []


def test_dropping_static_libraries_needs_no_download(bench):
    bench.install(bench.archive("9.3.0.75", static=True))
    assert (bench.prefix / "current/lib64/libcudnn_static.a").exists()
    assert bench.install("9.3.0.75").changes == ["switch to generation 2"]
    assert not (bench.prefix / "current/lib64/libcudnn_static.a").exists()


def test_a_downgrade_takes_the_stored_build(bench):
    bench.install("9.1.0.70")
    bench.install("9.3.0.75")
    assert bench.install("9.1.0.70").changes == ["switch to generation 3"]
    assert bench.version() == 90100


def test_rollback_undoes_one_run_once(bench):
    bench.install("9.1.0.70", run="a")
    bench.install("9.2.0.82", run="b")
    bench.install("9.3.0.75", run="b")
    assert bench.roll_back(run="a").changes == []
    assert bench.roll_back(check_mode=True).changes == ["undo run b"]
    assert bench.version() == 90300
    assert bench.roll_back().changes == ["undo run b"]
    assert bench.roll_back().changes == []
    assert bench.version() == 90100


def test_removal_and_its_rollback(bench):
    bench.install("9.3.0.75", "8.9.7.29")
    assert bench.install(remove=[("cudnn", "8")]).after == ["cudnn 9.3.0.75 for CUDA 12 from tarball"]
    assert bench.install(remove=[("cudnn", None)]).after == []
    assert not os.path.lexists(bench.prefix / "current")
    assert bench.install(remove=[("cudnn", None)]).changes == []
    bench.roll_back()
    assert bench.version() == 90300


def test_rollback_says_when_its_generation_was_pruned(bench):
    bench.install("9.1.0.70")
    bench.install("9.3.0.75", keep_generations=1)
    assert len(os.listdir(bench.prefix / "builds")) == 1
    with pytest.raises(GpuFleetError, match="has been pruned"):
        bench.roll_back()


def test_a_generation_that_a_process_has_mapped_outlives_pruning(bench):
    bench.install("9.1.0.70")
    code = "import ctypes, sys; l = ctypes.CDLL(sys.argv[1]); print(flush=True); input(); print(l.cudnnGetVersion())"
    command = [sys.executable, "-c", code, f"{bench.prefix}/generations/1/lib64/libcudnn.so.9"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as job:
        job.stdout.readline()
        bench.install("9.3.0.75", keep_generations=1)
        assert bench.generations() == ["1", "2"]
        assert job.communicate("\n")[0] == "90100\n"
    assert bench.install("9.3.0.75", keep_generations=1).changes == ["prune generation 1"]
    assert bench.generations() == ["2"]


def broken_archives(bench):
    version, sound = "9.3.0.75", doubles.cudnn("9.3.0.75")
    part = "lib/libcudnn_graph.so.9.3.0"
    crashing = "__attribute__((constructor)) void crash(void) { *(volatile int *)0 = 0; }"
    yield bench.archive(version, sha256="0" * 64), "Wrong checksum"
    yield bench.archive(version, url=(bench.folder / "absent.tar.xz").as_uri()), "no such file"
    liar = bench.archive(version, files=doubles.cudnn(version, reports="9.2.0"))
    yield liar, "libcudnn_graph.so.9 is 9.2.0, not 9.3.0.75"
    yield bench.archive(version, files={**sound, part: b"junk"}), "libcudnn_graph.so.9 does not load"
    yield (
        bench.archive(version, files={**sound, part: doubles.shared_object("libcudnn_graph.so.9", crashing)}),
        "SIGSEGV",
    )
    yield bench.archive(version, files={"LICENSE": b"only this"}), "has no libcudnn.so.9"
    yield bench.archive(version, size=1 << 60), "Make room"


@pytest.mark.parametrize("installed", [None, "9.1.0.70"])
def test_a_failed_install_leaves_things_as_they_were(bench, installed):
    if installed:
        bench.install(installed)
    before = bench.snapshot()
    for archive, complaint in broken_archives(bench):
        with pytest.raises(GpuFleetError, match=complaint):
            bench.install(bench.archive("12.4.5.8", "cublas"), archive)
        assert bench.snapshot() == before
        assert bench.prefix.parent.exists() == bool(installed)


def test_a_library_that_only_lacks_the_driver_is_installed(bench):
    late = doubles.needing("libcudnn_ext.so.9", ["libnvdla_compiler.so"], "", "-nostdlib")
    bench.install(bench.archive("9.27.0.42", files={**doubles.cudnn("9.27.0.42"), "lib/libcudnn_ext.so.9": late}))
    assert bench.version() == 92700


@pytest.mark.parametrize(
    "harm", [Path.unlink, lambda path: path.write_bytes(b""), lambda path: path.write_bytes(path.read_bytes()[::-1])]
)
def test_a_damaged_file_is_healed_and_rollback_goes_past_the_repair(bench, harm):
    bench.install("9.1.0.70")
    bench.install("9.3.0.75")
    harm(bench.prefix / "current/lib64/libcudnn_graph.so.9.3.0")
    assert bench.install("9.3.0.75").changes
    assert bench.version() == 90300
    bench.roll_back()
    assert bench.version() == 90100


def test_two_runs_at_once_both_take_effect(bench):
    archives = [bench.archive("9.3.0.75"), bench.archive("8.9.7.29"), bench.archive("12.4.5.8", "cublas")]
    with ThreadPoolExecutor() as pool:
        list(pool.map(bench.install, archives))
    assert len(bench.install().after) == 3


def test_a_folder_with_other_files_is_never_taken_for_a_store(bench):
    doubles.write_tree(bench.prefix, {"tmp/thesis.tex": "years of work"})
    with pytest.raises(GpuFleetError, match="is not a store"):
        bench.install("9.3.0.75")
    assert (bench.prefix / "tmp/thesis.tex").exists()


@pytest.mark.parametrize(("state", "complaint"), [('{"format": 2}', "Upgrade the collection"), ("{", "is damaged")])
def test_a_store_that_cannot_be_understood_is_left_untouched(bench, state, complaint):
    bench.install("9.3.0.75")
    (bench.prefix / "state.json").write_text(state)
    before = bench.snapshot()
    with pytest.raises(GpuFleetError, match=complaint):
        bench.install("9.1.0.70")
    assert bench.snapshot() == before


def test_a_state_of_format_1_opens_whole(bench):
    """The fixture is never rewritten: it stands for the stores on users' hosts."""
    fixture = Path(__file__).with_name("state-format-1.json")
    bench.prefix.mkdir(parents=True)
    shutil.copy(fixture, bench.prefix / "state.json")
    state = bench.store.load()
    assert [str(build) for _, build in state.contents(state.active)] == ["cudnn 9.3.0.75 for CUDA 12"]
    assert json.loads(state.to_json()) == json.loads(fixture.read_text())
    assert all(name == build.id for name, build in state.builds.items())


@pytest.mark.skipif(platform.machine() != "x86_64", reason="its doubles were compiled for x86_64")
def test_a_whole_store_of_format_1_serves_rolls_back_and_upgrades(bench):
    """Written by release 0.1.0 with two runs, and never rewritten. Only env.sh names the folder that it was in."""
    bench.prefix.mkdir(parents=True)
    subprocess.run(["tar", "-C", bench.prefix, "-xf", Path(__file__).with_name("store-format-1.tar.xz")], check=True)
    for script in bench.prefix.glob("generations/*/env.sh"):
        script.write_text(script.read_text().replace("/tmp/format-1/store", shlex.quote(str(bench.prefix))))
    state = bench.store.load()
    assert integrity_check(bench.store, state, state.active, thorough=True).status == "passed"
    assert bench.version() == 90300
    assert bench.roll_back().changes == ["undo run second"]
    assert bench.version() == 90100
    bench.install("8.9.7.29")
    assert (bench.version(8), bench.version(9)) == (8907, 90100)
