"""Floors under the quality of alerts, on the two smallest collections."""

import pytest

from filter_service import Settings
from filter_service.evaluation.collection import read_collection
from filter_service.evaluation.replay import Trial, replay


@pytest.fixture(scope="module")
def utility(collections):
    read = {
        name: read_collection(collections / name, Settings(), language)
        for name, language in (("med", None), ("gnad", "german"))
    }
    return lambda name, **trial: replay(read[name], Trial(**trial), Settings()).mean("utility")


def test_the_baselines_give_their_known_figures(utility):
    assert utility("med", method="keywords") == pytest.approx(0.340, abs=0.01)
    assert utility("med", method="rocchio") == pytest.approx(0.405, abs=0.01)


@pytest.mark.parametrize(
    ("name", "trial", "floor"),
    [
        ("med", {"reader": "none"}, 0.39),
        ("med", {"reader": "all"}, 0.47),
        ("med", {"reader": "up"}, 0.45),
        ("med", {"reader": "down"}, 0.40),
        ("med", {"reader": "fifth"}, 0.41),
        ("med", {"reader": "best"}, 0.49),
        ("med", {"reader": "top"}, 0.50),
        ("med", {"reader": "start"}, 0.50),
        ("med", {"reader": "setup"}, 0.50),
        ("med", {"noise": 0.1}, 0.45),
        ("med", {"history": False}, 0.46),
        ("gnad", {"reader": "all"}, 0.39),
    ],
)
def test_utility_stays_above_its_floor(utility, name, trial, floor):
    assert utility(name, **trial) >= floor
