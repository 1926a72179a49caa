"""Seeded damage, for the tests of parsers."""

import random

_SPICE = (b"\0", b"\xff", b"\n", b"\r\n", b" ", b'"', b"[", b"{", b"-", b".", b"=", b"$(", b"9" * 30, b"null", b"[]")


def damaged(sample, count):
    for seed in range(count):
        chance, data = random.Random(seed), bytearray(sample)
        for _ in range(chance.choice([1, 1, 2, 8])):
            start = chance.randrange(len(data) + 1)
            end = start + chance.choice([0, 1, 1, 4, 40, len(data)])
            choices = [
                b"",
                chance.choice(_SPICE),
                data[start:end] * 2,
                bytes(chance.randrange(256) for _ in data[start:end][:4]),
            ]
            data[start:end] = chance.choice(choices)
        yield bytes(data)


def outcomes(parse, sample, refusal, count=400):
    """Which of the two came about. Anything else that `parse` raises fails the test."""
    parse(sample)
    seen = set()
    for data in damaged(sample, count):
        try:
            parse(data)
            seen.add("accepted")
        except refusal:
            seen.add("refused")
    return seen
