"""The reading of profiles, held against a real shell."""

import pytest

from ansible_collections.gpufleet.cuda.plugins.module_utils._discovery.shell import ShellEnvironment
from lab.cache import run

START = {"HOME": "/home/alice", "LD_LIBRARY_PATH": "/start"}


@pytest.mark.parametrize(
    "profile",
    [
        "export LD_LIBRARY_PATH=/a:$LD_LIBRARY_PATH",
        'export LD_LIBRARY_PATH="${LD_LIBRARY_PATH}:/a b"  # a comment',
        "export LD_LIBRARY_PATH=/a${LD_LIBRARY_PATH:+:${LD_LIBRARY_PATH}}",
        "CUDA=/usr/local/cuda\nLD_LIBRARY_PATH=$CUDA/lib64; export LD_LIBRARY_PATH",
        "export LD_LIBRARY_PATH=${UNSET:-/fallback}/lib:~/lib",
        "export LD_LIBRARY_PATH='/$literal'",
        "if true; then export LD_LIBRARY_PATH=/a; fi",
        "# export LD_LIBRARY_PATH=/commented",
        "use() {\n  export LD_LIBRARY_PATH=/never\n}",
        "LD_LIBRARY_PATH=/one/command true",
        "unset LD_LIBRARY_PATH",
        "export LD_LIBRARY_PATH=",
    ],
)
def test_the_library_path_is_the_one_that_bash_gets(tmp_path, profile):
    (tmp_path / "profile").write_text(profile + "\n")
    real = run("/bin/bash", "-c", '. "$0"; echo "$LD_LIBRARY_PATH"', tmp_path / "profile", env=START).strip()
    assert ShellEnvironment(START).after([f"{tmp_path}/profile"]).entries("LD_LIBRARY_PATH") == list(
        filter(None, real.split(":"))
    )


def test_an_entry_is_traced_to_its_line_through_files_that_include_each_other(tmp_path):
    (tmp_path / "a").write_text(f". {tmp_path}/b\nexport LD_LIBRARY_PATH=/two:$LD_LIBRARY_PATH\n")
    (tmp_path / "b").write_text(f"source {tmp_path}/a\n\nexport LD_LIBRARY_PATH=/one\n")
    assert ShellEnvironment({}).after([f"{tmp_path}/a"]).set_in == {
        "/one": f"{tmp_path}/b:3",
        "/two": f"{tmp_path}/a:2",
    }


def test_nothing_in_a_profile_is_run(tmp_path):
    (tmp_path / "profile").write_text(f'export LD_LIBRARY_PATH="$(touch {tmp_path}/ran)/lib:/known"\n')
    assert ShellEnvironment({}).after([f"{tmp_path}/profile"]).entries("LD_LIBRARY_PATH") == ["/known"]
    assert not (tmp_path / "ran").exists()
