"""A quick replay without a database: many episodes at once, each a topic with its own constants.

It runs the engine's own decision, but departs from the service in two ways: it knows no duplicates,
and a profile is derived again only once its votes have grown by a share. Published figures come
from the service.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numba
import numpy as np

from benchmarks.fitting.streams import Period, Stream
from filter_service.engine.learning import (
    DOWN,
    MAX_SKIPPED,
    MAX_VOTES,
    SKIPPED,
    UP,
    informativeness,
)
from filter_service.engine.learning.automatic import decide
from filter_service.engine.learning.constants import Constants
from filter_service.engine.learning.judgments import EXAMPLE, Judgments
from filter_service.engine.learning.lexicon import Lexicon
from filter_service.evaluation.readers import HABITS

READERS = {name: (habit, 1.0, 0.0) for name, habit in HABITS.items()} | {
    "noisy": (HABITS["all"], 1.0, 0.1),
    "some-up": (HABITS["up"], 0.4, 0.0),
    "some-down": (HABITS["down"], 0.4, 0.0),
    "daily-best": (replace(HABITS["best"], pause=200), 1.0, 0.0),
}
"""A habit, the chance of casting a vote that it calls for, and the share of mistakes."""

_PART = 4000
_WINDOW = 600
"""Documents scored at once, unless the next sitting is further off."""


class _State(NamedTuple):
    """A row for each episode. Examples and the votes of a setup round come before its alerts."""

    topics: np.ndarray
    luck: np.ndarray
    habits: np.ndarray
    positions: np.ndarray
    given: np.ndarray
    """How many entries are not alerts."""
    read: np.ndarray
    """How many the reader has had a sitting for."""
    sizes: np.ndarray
    documents: np.ndarray
    labels: np.ndarray
    margins: np.ndarray


@dataclass(frozen=True)
class Played:
    relevant: np.ndarray
    right: np.ndarray
    wrong: np.ndarray
    state: _State

    @property
    def utility(self):
        return (np.maximum((2 * self.right - self.wrong) / (2 * self.relevant), -0.5) + 0.5) / 1.5

    @property
    def f05(self):
        return 1.25 * self.right / (self.right + self.wrong + 0.25 * self.relevant)

    @property
    def flood(self):
        """log(1 + the loss that the floor of T11SU hides)."""
        return np.log1p(np.maximum((self.wrong - 2 * self.right) / self.relevant - 1, 0))


def play(stream: Stream, topics, readers, constants, luck, growth=0.25) -> Played:
    """Each argument has a value for each episode, as has each of the `constants`.

    `luck` seeds the reader's whims.
    """
    count, length = len(topics), len(stream.documents)
    habits = {
        name: (h.up * rate, h.down * rate, mistakes, h.every, h.first,
               h.interval(length - stream.start), h.looks_at, h.votes)
        for name, (h, rate, mistakes) in READERS.items()
    }  # fmt: skip
    state = _State(
        topics, luck, np.array([habits[name] for name in readers]), np.full(count, stream.start),
        *np.full((3, count), stream.examples.shape[1]),
        *(np.zeros((count, length), kind) for kind in (np.int32, np.int8, np.float32)),
    )  # fmt: skip
    state.documents[:, : stream.examples.shape[1]] = stream.examples[topics]
    state.labels[:, : stream.examples.shape[1]] = UP

    rounds = np.array([READERS[name][0].setup for name in readers]) * bool(stream.start)
    for turn in range(rounds.max()):
        _set_up(stream, state, np.flatnonzero(rounds > turn), constants)
    for period in stream.periods:
        while len(waiting := np.flatnonzero(state.positions < period.end)):
            sizes = np.minimum(state.read[waiting], MAX_VOTES).cumsum() // _PART
            for part in np.split(waiting, 1 + np.flatnonzero(np.diff(sizes))):
                rows = _derive(stream, period, state, part, constants)
                _advance(*rows, state, part, stream.relevant, growth, stream.start, period.end)

    relevant = stream.relevant[:, stream.start :].sum(axis=1)[topics]
    spans = zip(topics, state.documents, state.given, state.sizes, strict=True)
    right = np.array([stream.relevant[topic, sent[a:b]].sum() for topic, sent, a, b in spans])
    return Played(relevant, right, state.sizes - state.given - right, state)


def _derive(stream: Stream, period: Period, state: _State, part, constants):
    """The stream's index and the rows of these episodes, as the kernels take them."""
    offsets, entries, seen, labels = _judgments(state, part)
    numbers = np.where(entries < stream.examples.shape[1], EXAMPLE, seen + 1)
    judgments = Judgments(offsets, numbers, labels, period.documents.take(seen))
    queries = period.queries.take(state.topics[part])
    own = Constants(**{name: values[part] for name, values in constants.items()})
    names = np.full(len(part), stream.names)
    rows = decide(period.background, queries, Lexicon(queries, judgments), names, own)
    last = np.arange(len(part))  # each episode's baseline row, or else its only one
    last[rows.profiles[len(part) :]] = np.arange(len(part), len(rows.cuts))
    weights, nothing = rows.weights, np.zeros((0, 0), np.float32)
    dense = (nothing, nothing) if weights.dense is None else (period.documents.dense, weights.dense)
    flat = (weights.offsets, weights.terms, weights.values, rows.bonus_by_entry(), rows.cuts, last)
    return stream.postings, flat, dense


def _set_up(stream: Stream, state: _State, part, constants):
    """One vote in each of these episodes, on the first of the history's near misses."""
    postings, rows, dense = _derive(stream, stream.periods[0], state, part, constants)
    for row, episode in enumerate(part):
        margins = _margins(postings, rows, dense, row, 0, stream.start)
        size, cuts = state.sizes[episode], rows[4]
        if UP not in state.labels[episode, :size]:  # some documents then score nothing
            margins[margins <= np.float32(-cuts[row])] = -np.inf
        margins[state.documents[episode, stream.examples.shape[1] : size]] = -np.inf
        if np.isfinite(margins[chosen := np.argmax(informativeness(margins))]):
            state.documents[episode, size] = chosen
            wanted = stream.relevant[state.topics[episode], chosen]
            state.labels[episode, size] = UP if wanted else DOWN
            state.given[episode] = state.read[episode] = state.sizes[episode] = size + 1


@numba.njit(cache=True)
def _judgments(state, part):
    """What the store would hand the learner: offsets, entries, their documents and labels."""
    offsets = np.zeros(len(part) + 1, np.int64)
    found, used = np.empty((3, state.read[part].sum()), np.int64), 0
    for place, episode in enumerate(part):
        first, voted, skipped = used, 0, 0
        for entry in range(state.read[episode] - 1, -1, -1):
            label = state.labels[episode, entry]
            if voted < MAX_VOTES and (label != SKIPPED or (voted > 0 and skipped < MAX_SKIPPED)):
                found[0, used], found[2, used] = entry, label
                found[1, used] = state.documents[episode, entry]
                used, voted, skipped = used + 1, voted + (label != 0), skipped + (label == 0)
        found[:, first:used] = found[:, first:used][:, ::-1].copy()
        offsets[place + 1] = used
    return offsets, found[0, :used], found[1, :used], found[2, :used]


@numba.njit(cache=True)
def _margins(postings, rows, dense, row, start, end):
    """An episode's best margin for each document of a stretch."""
    margins, last = _row_margins(postings, rows, dense, row, start, end), rows[5][row]
    if last == row:
        return margins
    return np.maximum(margins, _row_margins(postings, rows, dense, last, start, end))


@numba.njit(cache=True, fastmath=True)
def _row_margins(postings, rows, dense, row, start, end):
    vocabulary, firsts, documents, values = postings
    offsets, terms, weights, bonus, cuts, _ = rows
    margins = np.full(end - start, -cuts[row], np.float32)
    for entry in range(offsets[row], offsets[row + 1]):
        term = np.searchsorted(vocabulary, terms[entry])
        if term < len(vocabulary) and vocabulary[term] == terms[entry]:
            first, last = firsts[term], firsts[term + 1]
            for posting in range(first + np.searchsorted(documents[first:last], start), last):
                if documents[posting] >= end:
                    break
                margins[documents[posting] - start] += (
                    weights[entry] * values[posting] + bonus[entry]
                )
    if dense[0].shape[1]:
        margins += dense[0][start:end] @ dense[1][row]
    return margins


@numba.njit(cache=True)
def _advance(postings, rows, dense, state, part, relevant, growth, start, end):
    """Runs each episode on with its row, until it is due to be derived again."""
    for row, episode in enumerate(part):
        pause, document = int(state.habits[episode, 5]), state.positions[episode]
        known = np.count_nonzero(state.labels[episode, : state.read[episode]])
        due = 1 + int(growth * max(known - 6, 0))
        while document < end and due > 0:
            first = document
            margins = _margins(postings, rows, dense, row, first, min(first + _WINDOW, end))
            while document < first + len(margins) and due > 0:
                if margins[document - first] >= 0:
                    state.documents[episode, state.sizes[episode]] = document
                    state.margins[episode, state.sizes[episode]] = margins[document - first]
                    state.sizes[episode] += 1
                document += 1
                if state.sizes[episode] > state.read[episode] and (document - start) % pause == 0:
                    due -= _sitting(state, episode, relevant[state.topics[episode]])
        state.positions[episode] = document


@numba.njit(cache=True)
def _sitting(state, episode, relevant):
    """Votes on the unread alerts as `SimulatedReader` would, and counts the votes."""
    up, down, mistakes, every, first, _, looks_at, votes = state.habits[episode]
    start, end, cast = state.read[episode], state.sizes[episode], 0
    for rank, place in enumerate(np.argsort(-state.margins[episode, start:end])):
        document, earlier = (
            state.documents[episode, start + place],
            start + place - state.given[episode],
        )
        whim = (document * 0x9E3779B1 + state.luck[episode]) * 0x2545F4914F6CDD1D >> 20
        wanted = relevant[document] != (whim % 1024 < mistakes * 1024)
        reads = rank < looks_at and cast < votes and earlier < first and earlier % every == 0
        if reads and (whim >> 10) % 1024 < (up if wanted else down) * 1024:
            state.labels[episode, start + place] = UP if wanted else DOWN
            cast += 1
    state.read[episode] = end
    return cast
