"""Splitting into cached chunks changes no term and no key. The reference reads each text whole."""

from collections import Counter
from itertools import pairwise, product
from random import Random

import numpy as np
import pytest

from filter_service.engine.analysis import Analyzer, extract
from filter_service.engine.analysis.chunks import ChunkCache
from filter_service.engine.rules.keys import KeyReader
from filter_service.model.document import Document

MARKS = [chr(code) for code in range(33, 128) if not chr(code).isalnum()]
PIECES = [
    *MARKS,
    *"....''''++&&,,--\\\\   \n\n\t\x00\xa0\u200b\u00ad\u2010’“＋＆é\u0301яΩ地震ー٣😀",
    *"aAbBcCiInNoOsStTuxX0123" * 2,
    *("NET", "the", "The", "IT", "running", "ss", "n't", "'s", "-\n", "- \r\n ", "x" * 70),
    *('\\"o', "\\'e", "\\^a", "\\~n", "\\c{c}", "\\.{z}", "\\={a}", "{\\ss}", "\\ss{}", "\\o{}"),
    *('{\\"{\\i}}', "{\\'\\i{}}", "\\'\\i", "{\\`a}"),
]


def random_texts(count):
    rng = Random(0)
    return ["".join(rng.choices(PIECES, k=rng.randint(1, 12))) for _ in range(count)]


def around_each_mark():
    before = [
        "",
        "a",
        "ab",
        "O",
        "won",
        "3",
        "U.S",
        "C+",
        "C＋",
        "é",
        "٣",
        "a/",
        "a (",
        "a.",
        "a-\n",
    ]
    after = ["", "b", "bc", "s", "t", "5", "b.", "bé", "é", ".NET", "+", "\nb", 'b\\"o']
    return list(map("".join, product(before, MARKS, after)))


@pytest.mark.parametrize(
    ("service", "own"), [("english", None), ("english", "de"), ("turkish", None), ("none", None)]
)
def test_terms_are_those_of_the_whole_text(service, own):
    analyzer, texts = Analyzer(service), around_each_mark() + random_texts(5000)
    documents = extract(Document.model_construct(text=text, language=own) for text in texts)
    vectors = analyzer.documents(documents)
    for row, text in enumerate(texts):
        found = dict(zip(*(column.tolist() for column in vectors.row(row)), strict=True))
        assert found == Counter(term for *_, term in analyzer.words(text, own)), text


def test_keys_are_those_of_the_whole_text_and_in_its_order():
    reader, texts = KeyReader(frozenset({"=", "*2"})), around_each_mark() + random_texts(5000)
    offsets, keys = ChunkCache().read(texts, [reader] * len(texts))
    for text, (start, end) in zip(texts, pairwise(offsets), strict=True):
        whole = [[first | 1, *rest] for *_, (first, *rest) in reader.positions(text)]
        assert keys[start:end].tolist() == [key for position in whole for key in position], text


def test_addresses_and_base64_fall_into_plain_words():
    seen = []

    def note(chunks):
        seen.extend(chunks)
        return np.empty(0, np.int64), np.empty(0, np.int64)

    text = "><jo.ames@mail.example> https://mail.example/a_b?id=7&t=Zq QUJD+RUY/R0g== *U.S.* 3.5"
    ChunkCache().read([text], [note])
    assert " ".join(seen) == "jo ames mail example https a b id 7 t Zq QUJD RUY R0g U.S 3.5"
