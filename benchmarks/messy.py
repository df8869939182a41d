"""A messy collection: threads of forum posts and mail, made up from a seed.

The forms are model-written, and the sentences come from the clean collections. Around them go
quotations, signatures, addresses, hashes, tracebacks, attachments, misspellings, HTML and other
scripts. New words keep coming, as they do in real text.
"""

import base64
import binascii
import gzip
import html
import re
import string
import textwrap
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

import orjson

SOURCES = ("reuters", "ohsumed", "cranfield", "gnad")
DOCUMENTS = 12_000
OPEN_THREADS = 60

_SENTENCE_END = re.compile(r"(?<=[a-z]{3}[.?!]) | \. ")
_SYLLABLES = [a + b + c for a in "bcdfghjklmnprstvwz" for b in "aeiou" for c in ("", *"lnrs")]
_ALPHABETS = [
    [chr(code) for code in range(first, last + 1)]
    for first, last in ((0x430, 0x44F), (0x3B1, 0x3C1), (0x628, 0x63A), (0x915, 0x928))
]
_UNSPACED = [chr(code) for code in (*range(0x3042, 0x3093), *range(0x4E00, 0x5A00))]
_ASIDES = (
    *("IMHO", "FWIW,", "I don't think", "it's", "that's why", "you're right:", "e.g.", "i.e.,"),
    *(":-)", ";)", "(sic)", "...", "--", "and/or", "w/o", "it’s", "won't", "👍", "😀", "[snip]"),
)
_MARKED = ("*{}*", "_{}_", '"{}"', "“{}”", "({})", "{}...", "{}?!", "`{}`", "{}'s", "non-{}")


class _Pool:
    """Draws as a Pitman-Yor process does: a few items are common, and new ones never end."""

    def __init__(self, rng: Random, invent, novelty: float) -> None:
        self._rng, self._invent, self._novelty, self._drawn = rng, invent, novelty, []

    def __call__(self):
        is_new = self._rng.random() < self._novelty * (1 + len(self._drawn)) ** -0.15
        self._drawn.append(
            self._invent() if is_new or not self._drawn else self._rng.choice(self._drawn)
        )
        return self._drawn[-1]


class _Forum:
    def __init__(self, articles: list[dict], seed: int) -> None:
        self.rng = rng = Random(seed)
        self.articles = articles
        self.jargon = _Pool(rng, self.coined, 2)
        self.host = _Pool(rng, self.new_host, 1.2)
        self.person = _Pool(rng, self.new_person, 1.5)
        self.foreign = [_Pool(rng, self.speller(letters), 2) for letters in _ALPHABETS]
        self.ideograph = _Pool(rng, lambda: rng.choice(_UNSPACED), 1)
        self.threads: list[list[dict]] = []
        self.now = datetime(2026, 1, 1, tzinfo=UTC)

    def post(self, number: int) -> dict:
        rng = self.rng
        self.now += timedelta(seconds=rng.randrange(600))
        name, address, signature = self.person()
        if not self.threads or rng.random() < 0.35:
            thread, parts = [], []
            self.threads = [*self.threads[-OPEN_THREADS:], thread]
        else:
            thread = rng.choice(self.threads)
            parts = [self.quotation(rng.choice(thread))]
        article = rng.choice(self.articles)
        sentences = _SENTENCE_END.split(" ".join(article["text"].split()))
        title = f"Re: {thread[0]['title']}" if thread else (article["title"] or sentences[0])[:70]
        if rng.random() < 0.3:
            parts.insert(0, self.headers(name, address))
        parts += [self.paragraph(sentences[at : at + 3]) for at in range(0, len(sentences), 3)]
        for share, extra in (
            (0.25, self.url),
            (0.08, self.traceback),
            (0.08, self.log),
            (0.05, self.foreign_paragraph),
            (0.02, self.unspaced_paragraph),
            (0.015, self.attachment),
        ):
            if rng.random() < share:
                parts.append(extra())
        text = "\n\n".join([*parts, signature])
        record = {"id": f"m{number}", "title": title, "text": text, "authors": [name]}
        record["published"] = self.now.isoformat()
        thread.append(record | {"address": address})
        return record | {"html": self.as_html(text)} if rng.random() < 0.05 else record

    def coined(self) -> str:
        return "".join(self.rng.choices(_SYLLABLES, k=self.rng.randint(2, 4)))

    def speller(self, letters: list[str]):
        return lambda: "".join(self.rng.choices(letters, k=self.rng.randint(2, 10)))

    def token(self, length: int) -> str:
        return "".join(self.rng.choices(string.ascii_letters + string.digits, k=length))

    def new_host(self) -> str:
        return ".".join([*(self.coined() for _ in range(self.rng.randint(1, 3))), "example"])

    def new_person(self) -> tuple[str, str, str]:
        rng, first, last = self.rng, self.coined(), self.coined()
        user = rng.choice([f"{first}.{last}", f"{first[0]}{last}", f"{last}{rng.randrange(999)}"])
        name, address = f"{first} {last}".title(), f"{user}@{self.host()}"
        phone = f"+1 ({rng.randrange(200, 999)}) 555-01{rng.randrange(100):02}"
        motto = " ".join(rng.choice(self.articles)["text"].split()[:9])
        rule = rng.choice("-=*~_") * rng.randint(30, 72)
        lines = [rule, f"{name} <{address}> | {phone}", f'"{motto}"', self.url(), rule]
        return name, address, "\n".join(["-- ", name, *lines[: rng.randint(0, 5)]])

    def headers(self, name: str, address: str) -> str:
        return (
            f"From: {name} <{address}>\nDate: {self.now:%a, %d %b %Y %H:%M:%S} +0000\n"
            f"Message-ID: <{self.now:%Y%b%d.%H%M%S}.{self.token(8)}@{self.host()}>"
        )

    def quotation(self, parent: dict) -> str:
        lines = parent["text"].splitlines()
        start = self.rng.randrange(len(lines) // 2 + 1)
        mark = self.rng.choice(["> ", "> ", ">", "|> ", ": "])
        quoted = [mark + line for line in lines[start : start + self.rng.randint(2, 25)]]
        opening = f"On {parent['published']}, {parent['authors'][0]} <{parent['address']}> wrote:"
        return "\n".join([opening, *quoted])

    def paragraph(self, sentences: list[str]) -> str:
        return textwrap.fill(" ".join(map(self.typed, " ".join(sentences).split())), 72)

    def typed(self, word: str) -> str:
        """As a person in a hurry would."""
        rng = self.rng
        chance = rng.random()
        if chance > 0.12:
            return word
        if chance < 0.02:
            at = rng.randrange(len(word))
            slip = rng.choice(["", word[at] * 2, rng.choice(string.ascii_lowercase)])
            return word[:at] + slip + word[at + 1 :]
        if chance < 0.055:
            return f"{word} {self.jargon()}"
        if chance < 0.08:
            return f"{word} {rng.choice(_ASIDES)}"
        if chance < 0.09:
            return word.upper()
        if chance < 0.10:
            return word + rng.choice(["/", "-", ",", "...", "--"]) + self.jargon()
        return rng.choice(_MARKED).format(word)

    def url(self) -> str:
        rng = self.rng
        path = "/".join(self.jargon() for _ in range(rng.randint(1, 3)))
        query = f"?id={rng.randrange(10**7)}&utm_source={self.jargon()}&t={self.token(16)}"
        return f"https://{self.host()}/{path}{rng.choice(['', '.html', query])}"

    def traceback(self) -> str:
        rng, word = self.rng, self.jargon
        frames = (
            f'  File "/srv/{word()}/{word()}_{word()}.py", line {rng.randrange(2000)}, in {word()}'
            f"\n    {word()} = self._{word()}({word()}[{rng.randrange(9)}], {word()}=None)"
            for _ in range(rng.randint(2, 8))
        )
        error = f"{word().title()}Error: <{word()} object at {rng.getrandbits(47):#x}>"
        return "\n".join(["Traceback (most recent call last):", *frames, error])

    def log(self) -> str:
        rng = self.rng
        return "\n".join(
            f"{self.now:%Y-%m-%dT%H:%M}:{rng.random() * 60:06.3f}Z [{self.jargon()}] "
            f"192.0.2.{rng.randrange(256)}:{rng.randrange(65536)} "
            f"v{rng.randrange(9)}.{rng.randrange(30)}.{rng.randrange(9)} "
            + rng.choice([rng.randbytes(20).hex(), f"req={uuid.UUID(bytes=rng.randbytes(16))}"])
            for _ in range(rng.randint(1, 10))
        )

    def foreign_paragraph(self) -> str:
        word = self.rng.choice(self.foreign)
        return textwrap.fill(" ".join(word() for _ in range(self.rng.randint(10, 120))), 72)

    def unspaced_paragraph(self) -> str:
        rng = self.rng
        return "".join(
            "".join(self.ideograph() for _ in range(rng.randint(4, 25))) + rng.choice("、。，")
            for _ in range(rng.randint(3, 30))
        )

    def attachment(self) -> str:
        rng = self.rng
        data = rng.randbytes(min(int(rng.lognormvariate(8.3, 1)), 45_000))
        if rng.random() < 0.6:
            return "Content-Transfer-Encoding: base64\n\n" + base64.encodebytes(data).decode()
        lines = (binascii.b2a_uu(data[at : at + 45]).decode() for at in range(0, len(data), 45))
        return f"begin 644 {self.jargon()}.gif\n{''.join(lines)}`\nend"

    def as_html(self, text: str) -> str:
        style = f"font-family:Arial,sans-serif;color:#{self.rng.randrange(1 << 24):06x}"
        paragraphs = (html.escape(part).replace("\n", "<br>\n") for part in text.split("\n\n"))
        body = "".join(f'<div style="{style}"><span>{part}</span></div>\n' for part in paragraphs)
        return f"<html><head><style>p {{margin: 0}}</style></head><body>{body}</body></html>"


def write(data: Path, collection: Path, seed: int) -> None:
    """Write docs.jsonl.gz into the folder `collection`, from the collections in `data`."""
    articles = []
    for source in SOURCES:
        with gzip.open(data / source / "docs.jsonl.gz") as file:
            articles += (record for record in map(orjson.loads, file) if record["text"].strip())
    forum = _Forum(articles, seed)
    lines = [orjson.dumps(forum.post(number)) + b"\n" for number in range(DOCUMENTS)]
    collection.mkdir(parents=True, exist_ok=True)
    (collection / "docs.jsonl.gz").write_bytes(gzip.compress(b"".join(lines), 1))
