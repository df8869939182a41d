"""A quick replay without a database: many episodes at once, each a topic with its own constants.

It runs the engine's own decision, but departs from the service in one way: a profile is derived
again only once its votes have grown by a share. Published figures come from the service.
"""

from dataclasses import dataclass

import numba
import numpy as np

from benchmarks.fitting.streams import Stream
from filter_service.engine.learning import DOWN, MAX_SKIPPED, MAX_VOTES, SKIPPED, UP
from filter_service.engine.learning.automatic import decide
from filter_service.engine.learning.constants import WORDS, Constants
from filter_service.engine.learning.judgments import Judgments
from filter_service.engine.learning.lexicon import Lexicon
from filter_service.evaluation.readers import LATE
from filter_service.evaluation.replay import BATCH

_PART = 3000
READERS = {
    # The chances of a vote on a wanted and an unwanted alert, one alert in so many, mistakes,
    # and the documents between two rounds of votes.
    "all": (1, 1, 1, 0, BATCH),
    "noisy": (1, 1, 1, 0.1, BATCH),
    "fifth": (1, 1, 5, 0, BATCH),
    "up": (1, 0, 1, 0, BATCH),
    "down": (0, 1, 1, 0, BATCH),
    "some-up": (0.4, 0.02, 1, 0, BATCH),
    "some-down": (0.02, 0.4, 1, 0, BATCH),
    "late": (1, 1, 1, 0, LATE),
    "none": (0, 0, 1, 0, BATCH),
}


@dataclass(frozen=True)
class Played:
    utility: np.ndarray
    f05: np.ndarray
    flood: np.ndarray
    """log(1 + the loss that the floor of T11SU hides)."""
    right: np.ndarray
    wrong: np.ndarray


def play(
    stream: Stream,
    topics: np.ndarray,
    reader: str,
    constants: dict[str, np.ndarray],
    luck: np.ndarray,
    growth: float = 0.25,
) -> Played:
    """`constants` and `luck`, which seeds the reader's whims, have a value for each episode."""
    count, habit = len(topics), tuple(map(float, READERS[reader]))
    positions, sent = np.full(count, stream.start), np.zeros(count, np.int64)
    alerts = np.zeros((count, len(stream.documents)), np.int32)
    labels = np.zeros(alerts.shape, np.int8)
    for period in stream.periods:
        dense = period.documents.dense
        chosen = constants if dense is not None or stream.plain else None
        while len(waiting := np.flatnonzero(positions < period.end)):
            sizes = np.minimum(sent[waiting], MAX_VOTES + MAX_SKIPPED).cumsum() // _PART
            for part in np.split(waiting, 1 + np.flatnonzero(np.diff(sizes))):
                offsets, seen, votes = _judgments(
                    part, positions, sent, alerts, labels, stream.start, int(habit[4])
                )
                judgments = Judgments(offsets, seen + 1, votes, period.documents.take(seen))
                queries = period.queries.take(topics[part])
                own = Constants(**{k: v[part] for k, v in chosen.items()}) if chosen else WORDS
                rows, bonus, cuts = decide(
                    period.background, queries, Lexicon(queries, judgments), own
                )
                columns = np.searchsorted(stream.vocabulary[:-1], rows.terms)
                columns[stream.vocabulary[columns] != rows.terms] = len(stream.vocabulary)
                nothing = np.zeros((len(stream.documents), 0), np.float32)
                _advance(
                    (stream.documents.offsets, stream.columns, stream.documents.values),
                    (rows.offsets, columns, rows.values, bonus, cuts),
                    (nothing, nothing) if dense is None else (dense, rows.dense),
                    (part, topics, luck, positions, sent, alerts, labels),
                    stream.relevant, habit, growth, stream.start, period.end,
                    len(stream.vocabulary) + 1,
                )  # fmt: skip
    relevant = stream.relevant[:, stream.start :].sum(axis=1)[topics]
    right = np.array([stream.relevant[t, alerts[e, : sent[e]]].sum() for e, t in enumerate(topics)])
    wrong = sent - right
    utility = (np.maximum((2 * right - wrong) / (2 * relevant), -0.5) + 0.5) / 1.5
    flood = np.log1p(np.maximum((wrong - 2 * right) / relevant - 1, 0))
    return Played(utility, 1.25 * right / (sent + 0.25 * relevant), flood, right, wrong)


@numba.njit(cache=True)
def _judgments(part, positions, sent, alerts, labels, start, pause):
    """What the store would hand the learner."""
    offsets = np.zeros(len(part) + 1, np.int64)
    seen, votes = np.empty(sent[part].sum(), np.int64), np.empty(sent[part].sum(), np.int64)
    used = 0
    for place, episode in enumerate(part):
        read = start + (positions[episode] - start) // pause * pause
        first, voted, skipped = used, 0, 0
        for alert in range(sent[episode] - 1, -1, -1):
            label = labels[episode, alert]
            if alerts[episode, alert] >= read or voted == MAX_VOTES:
                continue
            if label != SKIPPED or (voted > 0 and skipped < MAX_SKIPPED):
                seen[used], votes[used] = alerts[episode, alert], label
                used, voted, skipped = used + 1, voted + (label != 0), skipped + (label == 0)
        seen[first:used], votes[first:used] = seen[first:used][::-1], votes[first:used][::-1]
        offsets[place + 1] = used
    return offsets, seen[:used], votes[:used]


@numba.njit(cache=True, fastmath=True)
def _advance(stream, rows, dense, state, relevant, habit, growth, start, end, width):
    """Runs each episode on with its row, until it is due to be derived again."""
    offsets, columns, values = stream
    row_offsets, row_columns, row_weights, row_bonus, cuts = rows
    part, topics, luck, positions, sent, alerts, labels = state
    on_wanted, on_unwanted, every, mistakes, pause = (
        habit[0],
        habit[1],
        habit[2],
        habit[3],
        int(habit[4]),
    )
    table = np.zeros((width, 2), np.float32)
    for row, episode in enumerate(part):
        for entry in range(row_offsets[row], row_offsets[row + 1]):
            table[row_columns[entry], 0] = row_weights[entry]
            table[row_columns[entry], 1] = row_bonus[entry]
        document, stop, due = positions[episode], end, 1
        read = start + (document - start) // pause * pause
        known = unread = 0
        for alert in range(sent[episode]):
            known += labels[episode, alert] != SKIPPED
            unread += labels[episode, alert] != SKIPPED and alerts[episode, alert] >= read
        due = 1 + int(growth * (known - unread)) - unread
        if due <= 0:
            stop = min(end, read + pause)
        while document < stop:
            margin = np.float32(-cuts[row])
            for entry in range(np.uint64(offsets[document]), np.uint64(offsets[document + 1])):
                margin += table[columns[entry], 0] * values[entry] + table[columns[entry], 1]
            for dimension in range(dense[0].shape[1]):
                margin += dense[0][document, dimension] * dense[1][row, dimension]
            if margin >= 0:
                whim = (document * 0x9E3779B1 + luck[episode]) * 0x2545F4914F6CDD1D >> 20
                wanted = relevant[topics[episode], document] != (whim % 1024 < mistakes * 1024)
                chance = on_wanted if wanted else on_unwanted
                votes = sent[episode] % every == 0 and (whim >> 10) % 1024 < chance * 1024
                alerts[episode, sent[episode]] = document
                labels[episode, sent[episode]] = (UP if wanted else DOWN) if votes else SKIPPED
                sent[episode] += 1
                due -= votes
                if votes and due == 0:
                    stop = min(end, start + ((document - start) // pause + 1) * pause)
            document += 1
        positions[episode] = stop
        for entry in range(row_offsets[row], row_offsets[row + 1]):
            table[row_columns[entry]] = 0
