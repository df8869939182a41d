"""From features to a logit: a prior over all profiles, corrected by each one's own votes."""

import math
from dataclasses import dataclass, replace

import numpy as np

from filter_service.engine.jit import kernel
from filter_service.engine.learning.judgments import Judgments
from filter_service.engine.learning.lexicon import Columns
from filter_service.engine.vectors import Doubles, Floats, Ints

BREAK_EVEN = math.log(1 / 2)
"""The logit at which an alert pays, when a right one is worth two wrong ones."""
SENSITIVITY_STEP = 0.5
"""Each step of sensitivity lowers the cut by this much of a logit."""

_AT_CUT, _ABOVE = -0.3, 0.4
"""The observed logit of an up vote at the cut, and its slope above: a high margin is too sure."""
_SWEEPS, _TOLERANCE = 30, 0.05


def expit(logits: Doubles) -> Doubles:
    """SciPy has it too, but takes longer to import than most commands take to run."""
    return np.asarray(np.exp(-np.logaddexp(0, -logits)))


def confidence(margins: Doubles, sensitivities: Doubles | float = 0) -> Doubles:
    """The estimated chance of an up vote, for the margins of automatic profiles."""
    margins = margins - SENSITIVITY_STEP * sensitivities
    odds_against = np.exp(np.minimum(-_AT_CUT - np.minimum(margins, _ABOVE * margins), 700))
    return np.asarray(1 / (1 + odds_against))  # a fifth of the time of `expit`


@dataclass(frozen=True)
class TermWeights:
    columns: Ints | Columns | slice
    owners: Ints
    values: Doubles


@dataclass(frozen=True)
class Feature:
    """A linear function of a document, for each profile of a batch."""

    values: Doubles
    """Its value for each judgment."""
    coefficient: Doubles | float
    variance: Doubles | float = 0.0
    """How far the correction may move that."""
    shift: Doubles | float = 0.0
    """Its value for a document of zeros."""
    terms: TermWeights | None = None
    dense: Doubles | None = None
    """Its weights, in whichever space it lives."""


@dataclass(frozen=True)
class Labels:
    """What each judgment says."""

    targets: Doubles
    """The chance that the document is wanted."""
    weights: Doubles
    """How much the regression heeds that."""
    votes: Doubles
    """The share of a vote that it amounts to: positive for up, negative for down."""

    @staticmethod
    def of(votes: Doubles) -> "Labels":
        return Labels((votes > 0).astype(np.float64), np.abs(votes), votes)


def logits(judgments: Judgments, features: list[Feature]) -> Doubles:
    return np.asarray(sum(each.values * judgments.spread(each.coefficient) for each in features))


def correct(
    judgments: Judgments,
    features: list[Feature],
    labels: Labels,
    terms: tuple[Columns, Floats],
    dense: tuple[Floats, float] | None,
) -> tuple[list[Feature], Doubles]:
    """Logistic regression on the judgments, with Gaussian priors centred on the prior logit.

    Each term (`terms` has each entry's column and each column's
    variance) and each `dense` dimension has a coefficient too. Gives the corrected features and
    each judgment's residual r: any other coefficient is its variance * the sum of r * value.
    """
    columns, variances = terms
    scaled = [each.values * np.sqrt(judgments.spread(each.variance)) for each in features]
    design = np.stack(scaled, axis=1, dtype=np.float32)
    if dense is not None:
        scale = np.sqrt(judgments.spread(dense[1]), dtype=np.float32)
        design = np.hstack([design, dense[0] * scale[:, None]])
    vectors = judgments.vectors
    residuals = _residuals(
        judgments.offsets, vectors.offsets, columns, vectors.values, variances,
        design, logits(judgments, features), labels.targets, labels.weights,
    )  # fmt: skip
    moved = [
        replace(
            each,
            coefficient=each.coefficient + each.variance * judgments.total(residuals * each.values),
        )
        for each in features
    ]
    return moved, residuals


@kernel
def _residuals(
    judgments: Ints,
    offsets: Ints,
    columns: Columns,
    values: Floats,
    variances: Floats,
    design: Floats,
    priors: Doubles,
    targets: Doubles,
    weights: Doubles,
) -> Doubles:
    """Coordinate descent on the dual, whose solution has r = weight * (target - chance)."""
    by_term = np.zeros(len(variances), np.float32)
    residuals, lengths = np.zeros(len(weights)), np.zeros(len(weights))
    order, by_feature = np.empty(len(weights), np.int64), np.zeros(design.shape[1], np.float32)
    for profile in range(len(judgments) - 1):
        count = 0
        for judgment in range(judgments[profile], judgments[profile + 1]):
            if weights[judgment] != 0:
                order[count] = judgment
                count += 1
                for entry in range(offsets[judgment], offsets[judgment + 1]):
                    lengths[judgment] += variances[columns[entry]] * values[entry] * values[entry]
                lengths[judgment] += _dot(design[judgment], design[judgment])
        by_feature[:] = 0
        seed = 1
        for _ in range(_SWEEPS):
            largest = 0.0
            for place in range(count):  # a new shuffle each time converges far sooner
                seed = (seed * 1103515245 + 12345) & 0x7FFFFFFF
                other = place + (seed * (count - place) >> 31)
                judgment = order[other]
                order[other], order[place] = order[place], judgment
                start, end = np.uint64(offsets[judgment]), np.uint64(offsets[judgment + 1])
                product = np.float32(0)
                for entry in range(start, end):
                    product += by_term[columns[entry]] * values[entry]
                logit = priors[judgment] + product + _dot(design[judgment], by_feature)
                step = _step(
                    logit,
                    lengths[judgment],
                    residuals[judgment],
                    targets[judgment],
                    weights[judgment],
                )
                largest = max(largest, abs(step) * lengths[judgment])
                if step != 0:
                    residuals[judgment] += step
                    pull = np.float32(step)
                    for entry in range(start, end):
                        by_term[columns[entry]] += pull * values[entry] * variances[columns[entry]]
                    for feature in range(len(by_feature)):
                        by_feature[feature] += pull * design[judgment, feature]
            if largest < 2 * _TOLERANCE:
                break
    return residuals


@kernel
def _step(logit: float, length: float, residual: float, target: float, weight: float) -> float:
    """Solves residual + step = weight * (target - expit(logit + length * step)) for the step."""
    low, high = weight * (target - 1) - residual, weight * target - residual
    step = 0.0
    for _ in range(20):
        chance = 1 / (1 + math.exp(-logit - length * step))
        excess = residual + step - weight * (target - chance)
        slope = 1 + weight * length * chance * (1 - chance)
        if abs(excess) * length < _TOLERANCE * slope:
            break
        low, high = (low, step) if excess > 0 else (step, high)
        # On the curve's flat ends Newton would leap from one to the other, so bisect there.
        step = step - excess / slope if abs(excess) < slope * (high - low) / 2 else (low + high) / 2
    return step


@kernel
def _dot(left: Floats, right: Floats) -> float:
    """Four sums at once, since each must wait for its own last addition."""
    a = b = c = d = np.float32(0)
    whole = len(left) & ~3
    for place in range(0, whole, 4):
        a += left[place] * right[place]
        b += left[place + 1] * right[place + 1]
        c += left[place + 2] * right[place + 2]
        d += left[place + 3] * right[place + 3]
    for place in range(whole, len(left)):
        a += left[place] * right[place]
    return float(a + b + c + d)
