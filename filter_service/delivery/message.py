"""What a channel is given to send, and how it says that it could not."""

from dataclasses import dataclass, field

from filter_service.delivery.links import Links
from filter_service.delivery.stored import StoredDestination
from filter_service.delivery.stories import SentStory, by_profile
from filter_service.errors import FilterServiceError
from filter_service.model import Alert
from filter_service.model.destination import Delivery, Notice
from filter_service.model.values import clean
from filter_service.outgoing import Response

TEST_TEXT = "This is a test. Your alerts will arrive here."


class SendError(FilterServiceError):
    """`final` ends this delivery; `gone` pauses its destination as well."""

    def __init__(
        self, cause: str, *, retry_after: float = 0, final: bool = False, gone: bool = False
    ) -> None:
        super().__init__(" ".join(clean(cause).split())[:300])
        self.retry_after = retry_after
        self.final = final or gone
        self.gone = gone

    @classmethod
    def of(cls, response: Response) -> "SendError":
        cause = response.status_line
        if 300 <= response.status < 400:
            cause += "; redirects are not followed, so give the address that it leads to"
        return cls(cause, retry_after=response.retry_after or 0, gone=response.status == 410)


@dataclass
class Message:
    """A delivery with its content, read just before sending."""

    delivery: Delivery
    destination: StoredDestination
    links: Links
    alert: Alert | None = None
    """For a webhook. E-mail and chat get stories or notices."""
    stories: list[SentStory] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)

    @property
    def groups(self) -> dict[str, list[SentStory]]:
        return by_profile(self.stories)

    @property
    def summary(self) -> str:
        """How many alerts, as in "3 new alerts" or "Daily digest: 3 alerts"."""
        schedule = self.destination.definition.schedule
        alerts = "alert" if len(self.stories) == 1 else "alerts"
        if schedule == "instant":
            return f"{len(self.stories):,} new {alerts}"
        return f"{schedule.title()} digest: {len(self.stories):,} {alerts}"

    @property
    def subject(self) -> str:
        if self.delivery.purpose == "test":
            return "A test from filter-service"
        if self.delivery.purpose == "confirmation":
            return "Confirm your address to get alerts"
        if self.notices:
            more = len(self.notices) - 1
            return self.notices[0].subject + (f" (and {more:,} more)" if more else "")
        if len(self.stories) == 1 and self.destination.definition.schedule == "instant":
            return f"{_some(self.stories[0].profiles)}: {self.stories[0].title}"
        names = dict.fromkeys(name for story in self.stories for name in story.profiles)
        return f"{self.summary} for {_some(list(names))}"


def _some(names: list[str]) -> str:
    more = len(names) - 3
    return ", ".join(names[:3]) + (f" and {more:,} more" if more > 0 else "")
