"""From text to matches. No I/O, no clock, no asyncio."""
