import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from filter_service.engine.rollout import STEP_COST, Rollout

COSTLIEST = STEP_COST // 3


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    costs=st.lists(st.integers(1, COSTLIEST), min_size=1, max_size=60),
    start=st.integers(1, 10**9),
    length=st.sampled_from([1, 2, 7, 64, 10**6]),
)
def test_every_profile_moves_once_and_within_the_epoch(costs, start, length):
    rollout = Rollout.unpack(Rollout.plan(np.array(costs), start, length).pack())
    documents, waiting = start, range(len(costs))
    while True:
        later = rollout.waiting(documents)
        assert set(later) < set(waiting)
        if length > len(costs):  # or steps may have to share a document
            assert sum(costs[at] for at in waiting if at not in later) < STEP_COST + COSTLIEST
        if not (until := rollout.until_step(documents)):
            break
        assert rollout.waiting(documents + until - 1) == later
        documents, waiting = documents + until, later
    assert not later
    assert documents < start + length
