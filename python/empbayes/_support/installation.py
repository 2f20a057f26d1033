"""The package's version, and where its C++ library is."""

import os

VERSION = "0.1.0"


def installed(*parts: str) -> str:
    """A path beside the extension, which an editable install keeps apart from the sources."""
    from empbayes._core import __file__ as extension

    path = os.path.join(os.path.dirname(os.path.abspath(extension)), *parts)
    if not os.path.exists(path):
        raise FileNotFoundError(f"{path} is missing: the C++ library comes with `pip install`")
    return path
