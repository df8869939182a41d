"""Compiles the engine's kernels into Numba's cache, so that parallel tests need not each do it."""

from filter_service import Document, FilterService, Profile, Settings

PROFILES = [
    Profile(id="words", query="crude oil prices"),
    Profile(id="rule", rule='"crude oil" OR pric* OR source:wire'),
]


def documents(batch):
    return [
        Document(id=f"{batch}-{n}", text=f"Crude oil prices rose by {n} cents on day {batch}")
        for n in range(40)
    ]


if __name__ == "__main__":
    for model in ("tfidf", "bm25", "lm", "lsi"):
        with FilterService.open(":memory:", Settings(model=model)) as service:
            service.publish(documents(0), history=True)
            service.subscribe(PROFILES)
            service.publish(documents(1))
            service.feedback("words", "1-0", True)
            service.feedback("words", "1-1", False)
            service.withdraw("1-2")
            service.publish(documents(2))
            service.explain("words", "2-0")
