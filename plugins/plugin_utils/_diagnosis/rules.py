"""Each file of the diagnosis ends with its RULES, and diagnose.py runs them all."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ...module_utils._model.facts import Facts
from .consumers import Consumer
from .finding import Finding


class Rules(NamedTuple):
    of_the_host: Sequence[Callable[[Facts], Iterable[Finding]]] = ()
    of_a_consumer: Sequence[Callable[[Consumer, Facts], Iterable[Finding]]] = ()
