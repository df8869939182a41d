"""A made-up stream in which four subjects take turns."""

import random

from filter_service import Document

_WORDS = """\
engine wheels driver highway brakes fuel traffic garage tyres gearbox
harvest wheat farmers barley tractors drought grain soil acres irrigation
surgeon hospital patients nurses therapy diagnosis clinic vaccine infection ward
guitar drums concert album singer melody orchestra piano chorus rhythm"""
SUBJECTS = [line.split() for line in _WORDS.splitlines()]
FILLER = [f"{first}{second}" for first in ("ka", "lo", "mi", "nu") for second in "bdfgkmptvz"]


def stream(count, first=0):
    """Document n is about subject n % 4. On the road, they say car or automobile, never both."""
    documents = []
    for number in range(first, first + count):
        draw = random.Random(number)
        words = draw.choices(SUBJECTS[number % 4], k=9) + draw.choices(FILLER, k=3)
        words += {0: ["car"], 4: ["automobile"]}.get(number % 8, [])
        draw.shuffle(words)
        documents.append(Document(id=str(number), title=words[0], text=" ".join(words[1:])))
    return documents
