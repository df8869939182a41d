"""Queries that are proper names, such as `Cargill`: they ask for a mention, not for a subject.

Term counts know no capitals, so the counts of a query typed as a name carry one more term, a mark.
It is stored and cached with them, and the learner takes it off again.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np
import regex

from filter_service.engine.analysis import Analyzer
from filter_service.engine.vectors import Flags, Ints, Vectors, offsets_of

_MARK = np.iinfo(np.int64).min
"""The first term of its row, since terms ascend."""
_MOST_TERMS = 4
_CAPITALISE_NOUNS = {"german"}


def mark_names(
    counts: Vectors, texts: Sequence[str], languages: Sequence[str | None], analyzer: Analyzer
) -> Vectors:
    """Marks each short query in which every word that counts has a capital."""
    names = np.zeros(len(counts), np.bool_)
    for row in np.flatnonzero((counts.lengths > 0) & (counts.lengths <= _MOST_TERMS)).tolist():
        text, language = texts[row], languages[row]
        if _has_capital(text) and language not in _CAPITALISE_NOUNS:
            names[row] = all(_has_capital(text[a:b]) for a, b, _ in analyzer.words(text, language))
    firsts = counts.offsets[:-1][names]
    terms, values = np.insert(counts.terms, firsts, _MARK), np.insert(counts.values, firsts, 1)
    return Vectors(offsets_of(counts.lengths + names), terms, values, counts.dense)


def split_names(queries: Vectors) -> tuple[Vectors, Flags]:
    """The counts without their marks, and which rows had one."""
    names = queries.lengths > 0
    names[names] = queries.terms[queries.offsets[:-1][names]] == _MARK
    if not names.any():
        return queries, names
    firsts = queries.offsets[:-1][names]
    terms, values = np.delete(queries.terms, firsts), np.delete(queries.values, firsts)
    return Vectors(offsets_of(queries.lengths - names), terms, values, queries.dense), names


def is_common_noun(query: str, terms: Ints, texts: Sequence[str], analyzer: Analyzer) -> bool:
    """Whether these texts mostly write each word of a supposed name in lower case.

    The name has these `terms`. Its query may have other words too, as in "I want news on Shell".
    """
    wanted = set(terms.tolist())
    words = [query[start:end] for start, end, term in analyzer.words(query) if term in wanted]
    candidates = regex.compile(r"\b\L<words>\w*", regex.IGNORECASE, words=words)
    lead = Counter[int]()  # by term, the spellings with a capital less those without
    for spelling, count in Counter(chain(*map(candidates.findall, texts))).items():
        for term in wanted.intersection(term for *_, term in analyzer.words(spelling)):
            lead[term] += count if _has_capital(spelling) else -count
    return max(lead.values(), default=0) < 0


def _has_capital(text: str) -> bool:
    return text != text.lower()
