"""`evaluate` on a user's own labelled data."""

import pytest

from tests.subjects import stream


@pytest.fixture
def mine(workspace):
    folder = workspace / "mine"
    folder.mkdir()
    (folder / "docs.jsonl").write_bytes(b"\n".join(each.to_json() for each in stream(200)))
    (folder / "topics.csv").write_text("id,query\nfarm,the wheat\nmusic,piano\nrare,gearbox\n")
    lines = [
        f"{topic} 0 {n} {int(n % 4 == at)}"
        for topic, at in (("farm", 1), ("music", 3))
        for n in range(200)
    ]
    (folder / "qrels.txt").write_text("\r\n".join([*lines, "rare 0 100 1", "gone 0 1 1", ""]))
    return folder


def test_the_service_stands_beside_its_baselines(run, mine):
    result = run("evaluate", mine, "--reader", "all", "--reader", "none")
    rows = {(row["method"], row["reader"]): row for row in result.rows}
    assert len(rows) == 5
    assert {(row["collection"], row["topics"]) for row in rows.values()} == {("mine", 2)}
    assert rows["service", "all"]["utility"] > rows["keywords", "none"]["utility"] + 0.1
    words = [f"{each.title} {each.text}" for each in stream(180, 20)]
    assert rows["keywords", "none"]["alerts"] == sum("wheat" in w or "piano" in w for w in words)
    assert not (mine.parent / "cli.db").exists()


def test_the_share_of_harmed_profiles_needs_no_row_without_votes(run, mine):
    result = run("evaluate", mine, "--reader", "setup", "--reader", "top", "--no-baselines")
    assert result.column("reader") == ["setup", "top"]
    assert result.column("harmed") == [0, 0]


def test_each_topics_figures(run, mine):
    result = run("evaluate", mine, "--per-topic", "--no-baselines")
    assert result.column("topic") == ["farm", "music"]
    assert result.column("relevant") == [45, 45]


def test_a_plot_of_the_learning_curves(run, mine):
    pytest.importorskip("matplotlib")
    run("evaluate", mine, "--plot", "curves.png")
    assert (mine.parent / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert ".png" in run("evaluate", mine, "--plot", "curves.txt", status=1).err


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("qrels.txt", None, "has no qrels.txt"),
        (
            "qrels.txt",
            "farm 0 1 1\nfarm 5 yes",
            "qrels.txt, line 2: expected TOPIC 0 DOCUMENT GRADE",
        ),
        ("qrels.txt", "farm 0 unknown 1", "no line names both a known topic and a known document"),
        ("qrels.txt", "farm 0 101 1", "no topic has 3 relevant documents"),
        ("docs.jsonl", '{"id": 1, "text": "a"}\n{"id": 2}', "docs.jsonl, line 2"),
        ("docs.jsonl", '{"id": 1, "text": "a"}\n{"id": 1, "text": "b"}', "'1' occurs twice"),
        ("topics.csv", "id,query\nfarm,the", "farm"),
    ],
)
def test_bad_data_is_named(run, mine, name, content, message):
    (mine / name).unlink()
    if content:
        (mine / name).write_text(content)
    assert message in run("evaluate", mine, status=1).err


def test_bad_options_are_named(run, mine):
    assert "fifth" in run("evaluate", mine, "--reader", "lazy", status=2).err
    assert "klingon" in run("evaluate", mine, "--language", "mine=klingon", status=1).err
    assert "yours" in run("evaluate", mine, "--language", "yours=german", status=1).err
    assert "not a folder" in run("evaluate", mine / "qrels.txt", status=1).err
