"""Run every benchmark, or those named: python -m benchmarks [TOPIC...]"""

import subprocess
import sys
from pathlib import Path

AT_A_MILLION = {"matching", "publishing", "mix"}
"""These run at both sizes here; on their own they stop at 100,000 profiles."""


def main() -> None:
    files = sorted(Path(__file__).parent.glob("[a-z]*.py"))
    known = [file.stem for file in files if '__name__ == "__main__"' in file.read_text("utf-8")]
    if unknown := set(sys.argv[1:]).difference(known):
        sys.exit(f"No benchmark {', '.join(sorted(unknown))}; there are {', '.join(known)}")
    failed = []
    for topic in sys.argv[1:] or known:
        sizes = ["--profiles", "100000", "1000000"] if topic in AT_A_MILLION else []
        print(f"\n## python -m benchmarks.{topic}", *sizes, flush=True)
        if subprocess.call([sys.executable, "-m", f"benchmarks.{topic}", *sizes]):
            failed.append(topic)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
