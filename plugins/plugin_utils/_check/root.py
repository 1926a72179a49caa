"""Lets the hosts' discovery read a folder as if it were `/`.

chroot would need root or user namespaces, which CI runners and many workstations refuse. So a child process gets its
own versions of the functions that read files. They follow each link themselves, and never leave the folder.
"""

from __future__ import annotations

import builtins
import contextlib
import errno
import io
import multiprocessing
import os
import platform
import stat
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ...module_utils._errors import GpuFleetError

T = TypeVar("T")

_MAX_LINKS = 40
_STARTS_A_PROGRAM = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.fork"}
_lstat, _readlink, _listdir, _access, _open, _io_open = os.lstat, os.readlink, os.listdir, os.access, os.open, io.open


class _Node(NamedTuple):
    path: str  # as seen from inside, with no link in it
    real: str
    mode: int
    folders: Sequence[str]  # for a folder, the real ones whose entries it has


class Root:
    """A tree of one or more layers. Folders are merged, and any other file comes from the first layer that has it."""

    def __init__(self, *layers: Path) -> None:
        self.layers = layers
        folders = [os.path.realpath(layer) for layer in layers]
        self._top = _Node("", folders[0], stat.S_IFDIR, folders)
        self._nodes: dict[str, _Node] = {}

    def find(self, path: str, *, follow: bool = True) -> _Node:
        """Walks the path as the kernel would in a chroot."""
        trail, pending, links = [self._top], path.split("/")[::-1], 0
        if not path:
            raise _error(errno.ENOENT, path)
        while pending:
            name = pending.pop()
            if not trail[-1].folders:
                raise _error(errno.ENOTDIR, path)
            if name in ("", ".", ".."):
                trail = trail[:-1] if name == ".." and len(trail) > 1 else trail
                continue
            node = self._child(trail[-1], name, path)
            if not (stat.S_ISLNK(node.mode) and (pending or follow)):
                trail.append(node)
                continue
            links += 1
            if links > _MAX_LINKS:
                raise _error(errno.ELOOP, path)
            target = _readlink(node.real)
            trail = trail[:1] if target.startswith("/") else trail
            pending += target.split("/")[::-1]
        return trail[-1]

    def _child(self, parent: _Node, name: str, asked: str) -> _Node:
        path = f"{parent.path}/{name}"
        if path not in self._nodes:
            modes = {}
            for folder in parent.folders:
                with contextlib.suppress(FileNotFoundError):
                    modes[f"{folder}/{name}"] = _lstat(f"{folder}/{name}").st_mode
            if not modes:
                raise _error(errno.ENOENT, asked)
            real, mode = next(iter(modes.items()))
            folders = [it for it in modes if stat.S_ISDIR(modes[it])] if stat.S_ISDIR(mode) else []
            self._nodes[path] = _Node(path, real, mode, folders)
        return self._nodes[path]

    def call(self, function: Callable[[], T], variables: Mapping[str, str], architecture: str, glibc: str | None) -> T:
        """The function's result in a process that sees only this tree, and that can neither write nor run anything."""
        context = multiprocessing.get_context("fork")
        receiver, sender = context.Pipe(duplex=False)
        child = context.Process(
            target=self._serve, args=(sender, function, variables, architecture, glibc), daemon=True
        )
        child.start()
        sender.close()
        try:
            kind, answer = receiver.recv()
        except EOFError:
            raise GpuFleetError("The process that reads the files was killed. Check this machine's memory.") from None
        finally:
            receiver.close()
            child.kill()
            child.join()
        if kind != "result":
            raise GpuFleetError(answer) if kind == "error" else RuntimeError(answer)
        result: T = answer
        return result

    def _serve(
        self,
        sender: Connection,
        function: Callable[[], object],
        variables: Mapping[str, str],
        architecture: str,
        glibc: str | None,
    ) -> None:
        os.chdir("/")
        os.environ.clear()
        os.environ.update(variables)
        reads = _Reads(self)
        for name in ("stat", "lstat", "readlink", "listdir", "scandir", "access", "open"):
            setattr(os, name, getattr(reads, name))
        vars(builtins)["open"] = vars(io)["open"] = reads.open_file
        vars(platform)["machine"] = lambda: architecture
        vars(os)["confstr"] = lambda _: f"glibc {glibc}" if glibc else None
        sys.addaudithook(_refuse_programs)
        try:
            sender.send(("result", function()))
        except GpuFleetError as error:
            sender.send(("error", str(error)))
        except KeyboardInterrupt:
            pass  # the parent has it too
        except Exception:
            sender.send(("fault", traceback.format_exc()))


def _error(number: int, path: str) -> OSError:
    return OSError(number, os.strerror(number), path)


def _refuse_programs(event: str, _: object) -> None:
    if event in _STARTS_A_PROGRAM:
        raise PermissionError(errno.EACCES, "nothing is run while files are checked")


class _Reads:
    """The functions of `os` that take a path."""

    def __init__(self, root: Root) -> None:
        self._root = root

    def _find(self, path: Any, *, follow: bool = True) -> _Node:
        return self._root.find(os.fsdecode(path), follow=follow)

    def stat(self, path: Any, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.fstat(path) if isinstance(path, int) else _lstat(self._find(path, follow=follow_symlinks).real)

    def lstat(self, path: Any) -> os.stat_result:
        return self.stat(path, follow_symlinks=False)

    def readlink(self, path: Any) -> str:
        return _readlink(self._find(path, follow=False).real)

    def listdir(self, path: Any = ".") -> list[str]:
        node = self._find(path)
        if not node.folders:
            raise _error(errno.ENOTDIR, path)
        return sorted({name for folder in node.folders for name in _listdir(folder)})

    def scandir(self, path: Any = ".") -> _Listing:
        return _Listing(_Entry(name, os.path.join(path, name)) for name in self.listdir(path))

    def access(self, path: Any, mode: int) -> bool:
        try:
            return _access(self._find(path).real, mode)
        except (OSError, ValueError):
            return False

    def open(self, path: Any, flags: int, mode: int = 0) -> int:
        if flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC):
            raise _error(errno.EROFS, path)
        node = self._find(path, follow=not flags & os.O_NOFOLLOW)
        if not (stat.S_ISREG(node.mode) or node.folders):  # a device would be one of this machine's
            raise _error(errno.EACCES, path)
        return _open(node.real, flags | os.O_NOFOLLOW)

    def open_file(self, file: Any, *arguments: Any, **options: Any) -> Any:
        return _io_open(file, *arguments, **{**options, "opener": self.open})


class _Entry(NamedTuple):
    """As os.DirEntry, which would let the kernel follow a link."""

    name: str
    path: str

    def is_symlink(self) -> bool:
        return os.path.islink(self.path)

    def is_junction(self) -> bool:
        return False

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isdir(self.path) and (follow_symlinks or not self.is_symlink())

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isfile(self.path) and (follow_symlinks or not self.is_symlink())


class _Listing(contextlib.AbstractContextManager["_Listing"], Iterator[_Entry]):
    def __init__(self, entries: Iterator[_Entry]) -> None:
        self._entries = entries

    def __next__(self) -> _Entry:
        return next(self._entries)

    def __exit__(self, *_: object) -> None:
        pass
