"""A host of a few files: a folder with this machine's real loader and libc, entered with chroot.

It starts in milliseconds, so it suits tests that need many hosts and no Ansible.
"""

import ctypes
import encodings.utf_8_sig  # noqa: F401 - nothing can be imported once inside
import functools
import os
import pickle
import re
import shutil
import subprocess
import traceback
from pathlib import Path

from .cache import Unavailable, run, tool
from .doubles import write_tree

_CLONE_NEWUSER = 0x10000000


def require_root():
    """For a test whose jail has several users. A user namespace gives an ordinary user only one."""
    if os.geteuid() != 0:
        raise Unavailable("a second user in a jail needs root")


@functools.lru_cache(maxsize=None)
def _may_chroot():
    trial = "--map-root-user", "--root=/", "true"
    return os.geteuid() == 0 or subprocess.call([tool("unshare"), *trial], stderr=subprocess.DEVNULL) == 0


def _become_root_of_a_user_namespace():
    maps = {"setgroups": "deny", "uid_map": f"0 {os.geteuid()} 1", "gid_map": f"0 {os.getegid()} 1"}
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWUSER):
        raise OSError(ctypes.get_errno(), "unshare failed")
    for name, text in maps.items():
        Path("/proc/self", name).write_text(text)


class Jail:
    def __init__(self, root):
        if not _may_chroot():
            raise Unavailable("chroot needs root, or user namespaces")
        self.root = Path(root)
        for path in re.findall(r"/\S+", run(tool("ldd"), tool("true"))):
            self.path(path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, self.path(path))
            if "libc.so" in path:
                self.libraries = f"/usr{path}".replace("/usr/usr", "/usr").rpartition("/")[0]
        self.path(self.libraries).mkdir(parents=True, exist_ok=True)
        self.write({"/etc/passwd": "root:x:0:0::/root:/bin/sh\n", "/dev/null": ""})
        self.path("/dev/null").chmod(0o666)
        self.root.chmod(0o755)

    def path(self, inside):
        return self.root / inside.lstrip("/")

    def write(self, files, under=""):
        write_tree(self.root, {f"{under}/{name}".lstrip("/"): content for name, content in files.items()})
        for name in files:
            if "bin/" in name and not self.path(f"{under}/{name}").is_symlink():
                self.path(f"{under}/{name}").chmod(0o755)

    def ldconfig(self, *folders):
        self.write({"/etc/ld.so.conf": "".join(f"{folder}\n" for folder in folders)})
        run(tool("ldconfig", "/sbin/ldconfig"), "-X", "-r", self.root)

    def _enter(self):
        if os.geteuid() != 0:
            _become_root_of_a_user_namespace()
        os.chroot(self.root)
        os.chdir("/")

    def execute(self, command, variables):
        # With no /proc, the loader must be told where the program is.
        variables = {**variables, "LD_ORIGIN_PATH": os.path.dirname(command[0])}
        return subprocess.run(
            command, env=variables, preexec_fn=self._enter, capture_output=True, text=True, check=False
        )

    def call(self, function, *arguments, user=0, **options):
        """The function's result in a process that sees only the jail."""
        if user:
            require_root()
        reading, writing = os.pipe()
        child = os.fork()
        if child == 0:
            try:
                self._enter()
                os.environ.clear()
                os.environ.update(HOME="/root", PATH="/usr/bin")
                os.setuid(user)
                answer = True, function(*arguments, **options)
            except BaseException:
                answer = False, traceback.format_exc()
            with os.fdopen(writing, "wb") as pipe:
                pickle.dump(answer, pipe)
            os._exit(0)
        os.close(writing)
        with os.fdopen(reading, "rb") as pipe:
            succeeded, result = pickle.load(pipe)
        os.waitpid(child, 0)
        assert succeeded, result
        return result
