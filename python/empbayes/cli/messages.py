"""Lines for the person at the terminal."""

import sys


def say(message: str) -> None:
    print(f"empbayes: {message}", file=sys.stderr)
