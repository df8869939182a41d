"""What checking a record costs, beside only parsing and writing it: python -m benchmarks.reading"""

import json
import time

from filter_service import sample
from filter_service.sources.records import parse_json, read_document

ROUNDS = 50


def microseconds(work, lines):
    """CPU time a line, in the best of five runs."""
    runs = []
    for _ in range(5):
        start = time.process_time()
        for line in lines:
            work(line)
        runs.append(time.process_time() - start)
    return min(runs) / len(lines) * 1e6


def main():
    lines = sample.NEWS.read_bytes().splitlines() * ROUNDS
    ours = microseconds(lambda line: read_document(parse_json(line), {}).to_json(), lines)
    peer = microseconds(lambda line: json.dumps(json.loads(line), sort_keys=True), lines)
    print(f"parse, check and write a document   {ours:5.1f} µs")
    print(f"json.loads and json.dumps alone     {peer:5.1f} µs")
    print(f"ratio                               {ours / peer:5.2f}")


if __name__ == "__main__":
    main()
