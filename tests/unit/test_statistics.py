"""An epoch's frozen statistics say the same as the running ones."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from filter_service.engine.statistics import SLOTS, FrozenStatistics, Statistics
from filter_service.engine.vectors import Vectors

terms = (
    st.integers(-130, 130) | st.integers(SLOTS - 70, SLOTS + 70) | st.integers(-(2**63), 2**63 - 1)
)
documents = st.lists(st.dictionaries(terms, st.integers(1, 5)), max_size=6).map(Vectors.of)


@given(documents, documents)
def test_frozen_statistics_are_the_running_ones(counted, asked):
    running, asked = Statistics(), Vectors.concat([asked, counted])
    running.add(counted)
    for frozen in FrozenStatistics.unpack(running.pack()), FrozenStatistics.of(counted):
        np.testing.assert_equal(frozen.frequencies(asked), running.frequencies(asked))
        assert np.array_equal(frozen.counters, running.counters)
