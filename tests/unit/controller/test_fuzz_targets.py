"""The fuzzers run outside CI, so this keeps their targets working."""

import pytest

from fuzz.targets import TARGETS, attempt
from lab.damage import damaged


@pytest.mark.parametrize("name", TARGETS)
def test_a_parser_reads_its_samples_and_survives_damage_to_them(name):
    function, samples = TARGETS[name]
    for sample in samples():
        assert function(sample) not in ([], {}, False)
        for data in damaged(sample, 20):
            attempt(function, data)
