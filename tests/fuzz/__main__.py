"""`python -m fuzz TARGET SECONDS`, under atheris. An input that it finds belongs in tests/unit."""

import sys

import atheris

from lab import doubles
from lab.cache import CACHE

from .targets import TARGETS, attempt

# JSON's odd values, which changing single bytes would hardly ever make.
_WORDS = ["null", "true", "[]", "{}", "-1", "1e999", "NaN", "\\\\u0000", "\\\\ud800", "[[", "9" * 30]

name, seconds = sys.argv[1:]
function, samples = TARGETS[name]
with atheris.instrument_imports(include=["ansible_collections"], enable_loader_override=False):
    for sample in samples():  # a target imports its parser when it is first called
        attempt(function, sample)

corpus = doubles.write_tree(CACHE / "fuzz" / name, {f"seed{number}": it for number, it in enumerate(samples())})
words = corpus.with_name("words")
words.write_text("".join(f'"{word}"\n' for word in _WORDS))
limits = [f"-max_total_time={seconds}", "-timeout=10", "-rss_limit_mb=512", f"-artifact_prefix={corpus}-"]
options = [*limits, f"-dict={words}", "-verbosity=0", "-print_final_stats=1"]
atheris.Setup([sys.argv[0], str(corpus), *options], lambda data: attempt(function, data))
atheris.Fuzz()
