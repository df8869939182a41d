"""A server's program: the machine's own, or else unpacked from Debian's package."""

import os
import shutil

from tests.servers.process import fetched

# Installing the package would start a service.
UNPACK = """
    mkdir -p "$1/partial" && cd "$1" || exit
    apt-get update
    apt-get install --yes --download-only --reinstall --no-install-recommends \
        -o Debug::NoLocking=1 -o Dir::Cache::Archives="$1" "$2" || exit
    for package in *.deb; do dpkg-deb --extract "$package" .; done
"""


def program(name):
    """Its path, and the environment that it needs."""
    if own := shutil.which(name):
        return own, os.environ
    advice = f"{name} is needed: install it (apt install {name}, brew install {name})"
    root = fetched(name, lambda to: ["sh", "-c", UNPACK, "sh", to, name], advice)
    libraries = ":".join(map(str, root.glob("usr/lib/*-linux-*")))
    return root / "usr/sbin" / name, os.environ | {"LD_LIBRARY_PATH": libraries}
