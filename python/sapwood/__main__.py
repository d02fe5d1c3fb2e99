"""The `sapwood` command."""

import signal
import sys

from . import _native


def main() -> int:
    """Runs the command line and returns its exit status."""
    # Python's handler only sets a flag, which nothing would read until the command has ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run_command(["sapwood", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
