"""A consumer that reads past empty control batches, on which aiokafka's own raises for ever.

Compaction leaves such a batch in place of a transaction's marker (KAFKA-7467). aiokafka looks
into markers only under `read_committed`, so a second consumer without it finds the next record.
"""

from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition, errors

_FAULT = "Control batch did not contain any records"


class CommittedConsumer(AIOKafkaConsumer):  # type: ignore[misc]
    """Ask it for one partition or one record: the fault drops what a call took from others."""

    def __init__(self, connection: dict[str, Any], **options: Any) -> None:
        super().__init__(isolation_level="read_committed", **connection, **options)
        self._connection = connection
        self._one_by_one = False
        """Set at the first fault, so that later ones come only once all before them is read."""

    async def getmany(
        self, *sources: TopicPartition, max_records: int, timeout_ms: int = 0
    ) -> dict[TopicPartition, list[Any]]:
        most = 1 if self._one_by_one else max_records
        try:
            return dict(await super().getmany(*sources, max_records=most, timeout_ms=timeout_ms))
        except errors.KafkaError as error:
            if _FAULT not in str(error):
                raise
            if most == 1 and not await self._skip_markers(*sources or self.assignment()):
                raise
            self._one_by_one = True
            return {}

    async def _skip_markers(self, *sources: TopicPartition) -> bool:
        """Move each partition on to its next record, which skips none. Return whether any moved."""
        starts = {source: await self.position(source) for source in sources}
        scout = AIOKafkaConsumer(auto_offset_reset="none", fetch_max_wait_ms=10, **self._connection)
        async with scout:
            found = {source: await _next_record(scout, source, at) for source, at in starts.items()}
        for source in self.assignment().intersection(found):  # the group may have rebalanced
            self.seek(source, found[source])
        return found != starts


async def _next_record(scout: AIOKafkaConsumer, source: TopicPartition, offset: int) -> int:
    """The offset of the first record from this one on, or else of the partition's end."""
    scout.assign([source])
    scout.seek(source, offset)
    end = (await scout.end_offsets([source]))[source]
    while (offset := await scout.position(source)) < end:
        if records := await scout.getmany(source, timeout_ms=100, max_records=1):
            return int(records[source][0].offset)
    return offset
