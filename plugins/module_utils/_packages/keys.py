"""OpenPGP public keys, as far as telling their fingerprints takes. Minimal hosts have no gpg."""

from __future__ import annotations

import base64
import binascii
import hashlib
import re
from typing import Iterator

from .._errors import GpuFleetError

_PUBLIC_KEY, _SECRET_KEY = 6, 5


def binary(key: bytes) -> bytes:
    """Without ASCII armour, if it has any."""
    blocks = re.findall(rb"-----BEGIN PGP [A-Z ]+-----(.*?)-----END", key, re.DOTALL)
    bodies = [b"".join(re.findall(rb"(?m)^[A-Za-z0-9+/]+=*(?=\s*$)", block)) for block in blocks]
    try:
        return b"".join(map(base64.b64decode, bodies)) if blocks else key
    except binascii.Error as error:
        raise _not_a_key() from error


def armoured(key: bytes) -> bytes:
    """rpm imports no other form. Its older releases insist on the checksum (RFC 4880, section 6.1)."""
    crc = 0xB704CE
    for byte in key:
        crc ^= byte << 16
        for _ in range(8):
            crc = crc << 1 ^ (0x1864CFB if crc & 0x800000 else 0)
    body = base64.encodebytes(key) + b"=" + base64.b64encode(crc.to_bytes(3, "big"))
    return b"-----BEGIN PGP PUBLIC KEY BLOCK-----\n\n%b\n-----END PGP PUBLIC KEY BLOCK-----\n" % body


def fingerprints(key: bytes) -> list[str]:
    """Of the primary keys in a binary keyring."""
    packets = list(_packets(key))
    if any(tag == _SECRET_KEY for tag, _ in packets):
        raise GpuFleetError("The repository's key holds a secret key. Give the public one, from gpg --export.")
    bodies = [body for tag, body in packets if tag == _PUBLIC_KEY]
    if not bodies or any(body[:1] != b"\x04" or len(body) >> 16 for body in bodies):
        raise _not_a_key()
    return [hashlib.sha1(b"\x99" + len(body).to_bytes(2, "big") + body).hexdigest().upper() for body in bodies]


def _packets(data: bytes) -> Iterator[tuple[int, bytes]]:
    """RFC 4880, section 4.2."""
    position = 0
    while position < len(data):
        head, first = data[position], int.from_bytes(data[position + 1 : position + 2], "big")
        if not head & 0x40:
            tag, start = head >> 2 & 0xF, position + 1 + (1 << (head & 3))
            length = int.from_bytes(data[position + 1 : start], "big")
        else:
            tag, start = head & 0x3F, position + (2 if first < 192 else 3 if first < 224 else 6)
            rest = int.from_bytes(data[position + 2 : start], "big")
            length = first if first < 192 else ((first - 192) << 8) + rest + 192 if first < 224 else rest
        position = start + length
        if not head & 0x80 or position > len(data):
            raise _not_a_key()
        yield tag, data[start:position]


def _not_a_key() -> GpuFleetError:
    return GpuFleetError("The repository's key is no OpenPGP public key. Check gpu_repo_key, the mirror and the proxy.")
