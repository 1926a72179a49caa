"""What was named or recognised, and could not be judged."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._model.facts import Facts
from .evidence import line
from .finding import WARNING, Finding
from .rules import Rules


def unreadable_records(facts: Facts) -> Iterator[Finding]:
    for record in facts["unreadable_records"]:
        message = f"{record['file']} cannot be used, so what it records is unknown"
        yield Finding("not-inspected", WARNING, record["file"], message, [line("cause", record["message"])])


RULES = Rules(of_the_host=[unreadable_records])
