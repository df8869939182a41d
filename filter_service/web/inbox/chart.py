"""A profile's volume and liked share over time, as the bars of a chart."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from filter_service.store.overview import Hour

DAYS = 30


@dataclass
class Bar:
    label: str
    alerts: int = 0
    liked: int = 0
    disliked: int = 0

    @property
    def share(self) -> float | None:
        """Of the alerts that have a vote."""
        voted = self.liked + self.disliked
        return self.liked / voted if voted else None

    def add(self, hour: Hour) -> None:
        self.alerts += hour.alerts
        self.liked += hour.liked
        self.disliked += hour.disliked


@dataclass
class Chart:
    bars: list[Bar]
    total: Bar
    unit: str


def chart(hours: Sequence[Hour], now: float) -> Chart:
    """By day, or by hour while all the alerts are less than a day old. Times are in UTC."""
    this_hour = int(now // 3600)
    hourly = all(hour.number > this_hour - 24 for hour in hours)
    step, count = (1, 24) if hourly else (24, DAYS)
    steps = range(this_hour // step - count + 1, this_hour // step + 1)
    starts = {number: datetime.fromtimestamp(number * step * 3600, UTC) for number in steps}
    bars = {n: Bar(f"{at:%H:%M}" if hourly else f"{at.day} {at:%b}") for n, at in starts.items()}
    total = Bar("24 hours" if hourly else f"{DAYS} days")
    for hour in hours:
        if bar := bars.get(hour.number // step):
            bar.add(hour)
            total.add(hour)
    return Chart(list(bars.values()), total, "hour" if hourly else "day")
