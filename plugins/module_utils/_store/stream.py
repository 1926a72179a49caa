"""An archive as a stream of chunks: fetched, hashed and decompressed in bounded memory."""

from __future__ import annotations

import hashlib
import lzma
import queue
import threading
import zlib
from typing import Any, Callable, Generator, Iterable, Iterator

from .._errors import GpuFleetError
from .access import Access
from .download import CHUNK, Transport, download, standard_transport

MAX_BYTES = 64 << 30  # of an archive, packed or unpacked. NVIDIA's largest is a 7 GB download
_XZ_MEMORY_LIMIT = 160 << 20  # xz -9 needs 65 MiB


class DamagedArchiveError(GpuFleetError):
    """The bytes are not a sound archive. A wrong checksum, if there is one, is the better explanation."""


def fetch(
    url: str, access: Access, size: int | None = None, transport: Transport = standard_transport
) -> Iterator[bytes]:
    """An archive's bytes. `size` is what its manifest says."""
    received = 0
    for chunk in download(url, access, transport):
        if not received and chunk[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
            raise GpuFleetError(f"{url} is a web page, not an archive. Check the proxy and gpu_mirror_url.")
        received += len(chunk)
        if received > (size or MAX_BYTES):
            raise GpuFleetError(
                f"{url} has more than the {size or MAX_BYTES} bytes expected, so it is another file. "
                "Replace the mirror's copy with NVIDIA's."
            )
        yield chunk


class Hashed:
    """Passes chunks on, and knows their SHA-256 at the end."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = iter(chunks)
        self._digest = hashlib.sha256()

    def __iter__(self) -> Hashed:
        return self

    def __next__(self) -> bytes:
        chunk = next(self._chunks)
        self._digest.update(chunk)
        return chunk

    def require(self, sha256: str | None, origin: str) -> None:
        """Read what is left, and compare."""
        for _ in self:
            pass
        if self._digest.hexdigest() != sha256:
            raise GpuFleetError(
                f"Wrong checksum for {origin}: its SHA-256 is {self._digest.hexdigest()}, but {sha256} was expected. "
                "Nothing from it was installed. Replace the mirror's copy, or check for a proxy that alters downloads."
            )


def decompress(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Decode xz or gzip, also when several streams are joined."""
    source = iter(chunks)
    data = b""
    while True:
        while len(data) < 6:
            chunk = next(source, None)
            if chunk is None:
                return
            data = (data + chunk).lstrip(b"\0")  # streams may be padded
        try:
            data = (yield from _decode_stream(data, source)).lstrip(b"\0")
        except (lzma.LZMAError, zlib.error) as error:
            raise DamagedArchiveError(f"its compressed data is damaged ({error})") from error


def _decode_stream(data: bytes, source: Iterator[bytes]) -> Generator[bytes, None, bytes]:
    decoder: Any
    if data.startswith(b"\xfd7zXZ\0"):
        decoder = lzma.LZMADecompressor(lzma.FORMAT_XZ, memlimit=_XZ_MEMORY_LIMIT)
    elif data.startswith(b"\x1f\x8b"):
        decoder = zlib.decompressobj(wbits=31)
    else:
        raise DamagedArchiveError("it is neither xz nor gzip")
    while True:
        decoded = decoder.decompress(data, CHUNK)
        yield decoded
        if decoder.eof:
            return bytes(decoder.unused_data)
        data = getattr(decoder, "unconsumed_tail", b"")  # zlib hands back what it has not read; lzma keeps it
        if len(decoded) < CHUNK and not data:
            data = next(source, b"")
            if not data:
                raise DamagedArchiveError("it ends in the middle")


class Ahead:
    """Runs an iterator in a thread, a few chunks ahead of its reader. Hashing and decoding release the GIL."""

    def __init__(self, chunks: Iterable[bytes], depth: int = 8) -> None:
        self._queue: queue.Queue[bytes | BaseException] = queue.Queue(depth)
        self._stopping = False
        self._thread = threading.Thread(target=self._fill, args=(iter(chunks).__next__,), daemon=True)
        self._thread.start()

    def _fill(self, take: Callable[[], bytes]) -> None:
        try:
            while not self._stopping:
                self._queue.put(take())
        except BaseException as ending:  # StopIteration too: the reader raises it in its own thread
            self._queue.put(ending)

    def __enter__(self) -> Ahead:
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping = True
        while self._thread.is_alive():
            if not self._queue.empty():
                self._queue.get()
            self._thread.join(0.005)

    def __iter__(self) -> Ahead:
        return self

    def __next__(self) -> bytes:
        item = self._queue.get()
        if isinstance(item, BaseException):
            self._queue.put(item)  # for whoever asks again
            raise item
        return item


class ChunkReader:
    """The `read` that tarfile needs, over chunks."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._rest = b""

    def read(self, size: int) -> bytes:
        data = self._rest or next(self._chunks, b"")
        self._rest = data[size:]
        return data[:size]
