import base64
import binascii
import hashlib
import time
from random import Random

import pytest

from filter_service import Document, FilterService, Profile
from filter_service.engine.analysis import extract

MESSAGE = "The cocoa harvest in Bahia is late this year, and traders expect prices to rise."


def uuencoded(data):
    lines = (binascii.b2a_uu(data[at : at + 45]).decode() for at in range(0, len(data), 45))
    return "".join(lines) + "`\nend"


def mime(data):
    return base64.encodebytes(data).decode()


FORMS = {
    "mime": mime,
    "uuencode": uuencoded,
    "windows": lambda data: mime(data).replace("\n", "\r\n"),
    "quoted": lambda data: "".join(f"> > {line}\n" for line in mime(data).split()),
    "data_url": lambda data: f"![](data:image/png;base64,{base64.b64encode(data).decode()})",
}


def body(text):
    return extract([Document(text=text)])[0].body


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_an_attachment_neither_hides_an_alert_nor_raises_one(form):
    text = f"{MESSAGE}\n\n{form(Random(0).randbytes(30_001))}\nRegards"
    with FilterService.open(":memory:") as service:
        service.subscribe(Profile(id="cocoa", query="cocoa harvest", threshold=0.25))
        service.subscribe(Profile(id="after", rule="regards"))
        service.subscribe(Profile(id="chance", rule="AI OR EU OR UN OR C#"))
        alerts = service.publish(Document(id="mail", text=text))
        assert {alert.profile_id for alert in alerts} == {"cocoa", "after"}
        assert service.documents(["mail"])["mail"].text == text


def test_one_message_with_two_different_files_is_two_stories():
    files = [mime(Random(seed).randbytes(3000)) for seed in (1, 2, 1)]
    with FilterService.open(":memory:") as service:
        service.subscribe(Profile(id="cocoa", rule="cocoa"))
        alerts = service.publish(
            Document(id=str(number), text=f"{MESSAGE}\n{file}") for number, file in enumerate(files)
        )
    assert [alert.duplicate_of for alert in alerts] == [None, None, "0"]


@pytest.mark.parametrize(
    "lines",
    [
        [hashlib.sha256(bytes(number)).hexdigest() for number in range(9)],
        ["".join(Random(number).choices("ACGT", k=70)) for number in range(9)],
        [f"org/example/{'collections/' * (5 + number)}Transformer" for number in range(9)],
        ["MARKETS FELL SHARPLY ON MONDAY AS TRADERS SOLD OIL AND/OR GAS", "MORE"] * 9,
    ],
    ids=["hashes", "sequence", "paths", "capitals"],
)
def test_long_lines_that_are_no_attachment_stay(lines):
    text = "\n".join([MESSAGE, *lines, MESSAGE])
    assert body(text) == text


@pytest.mark.parametrize(
    "unit", ["\n", "\n> ", "a" * 70 + "\n", "a" * 70 + "\n\n", ";base64,", "A"]
)
def test_time_is_linear(unit):
    started = time.process_time()
    assert body(MESSAGE + unit * (2_000_000 // len(unit))).startswith(MESSAGE)
    assert time.process_time() - started < 5
