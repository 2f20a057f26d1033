"""Empirical Bayes: better estimates, honest intervals and good selections from noisy estimates.

Start with `shrink(estimate, se)`. Each name's module loads on first use, so importing is quick.
"""

import importlib
import os

from empbayes._support import hooks, installation

__version__ = installation.VERSION

# The stub beside this file is the one list of public names: "from MODULE import NAME as NAME".
with open(os.path.join(os.path.dirname(__file__), "__init__.pyi"), encoding="utf-8") as _stub:
    _MODULE_OF = {words[3]: words[1] for words in map(str.split, _stub) if words[:1] == ["from"]}
__all__ = sorted(name for name, module in _MODULE_OF.items() if module != __name__)


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'empbayes' has no attribute {name!r}")
    if _MODULE_OF[name] == __name__:
        return importlib.import_module(f"{__name__}.{name}")
    value = globals()[name] = getattr(importlib.import_module(_MODULE_OF[name]), name)
    return value


def __dir__() -> list[str]:
    return list(_MODULE_OF)


def _open_stream(data: object, progress: bool | None, **columns: object) -> object:
    from empbayes.streaming import open_stream

    return open_stream(data, progress, **columns)


def _wrap_joint(handle: object) -> object:
    return importlib.import_module("empbayes.joint.model").wrap(handle)


hooks.open_stream, hooks.wrap_joint = _open_stream, _wrap_joint
