"""Where the installed package keeps its C++ library, for builds that link to it."""

from __future__ import annotations

import os
import sys
import sysconfig
from typing import Any

from empbayes import _core


def cmake_dir() -> str:
    """The value of `empbayes_DIR` with which `find_package(empbayes)` finds this copy."""
    return _installed("lib", "cmake", "empbayes")


def get_include() -> str:
    """The folder that holds `empbayes/empbayes.hpp`."""
    return _installed("include")


def get_library() -> str:
    """The static library, `libempbayes.a`, or `empbayes.lib` on Windows."""
    return _installed("lib", "empbayes.lib" if _uses_msvc() else "libempbayes.a")


def extension_options() -> dict[str, Any]:
    """Keywords for a setuptools `Extension` whose Cython source cimports `empbayes.cpp`."""
    return {
        "language": "c++",
        "include_dirs": [get_include()],
        "extra_objects": [get_library()],
        "extra_compile_args": ["/std:c++20" if _uses_msvc() else "-std=c++20"],
        "extra_link_args": [] if _uses_msvc() or sys.platform == "darwin" else ["-pthread"],
    }


def _uses_msvc() -> bool:
    # Extensions are built with the compiler that built Python; MinGW's Python says "mingw".
    return sysconfig.get_platform().startswith("win")


def _installed(*parts: str) -> str:
    # Beside the extension, which an editable install keeps apart from the Python sources.
    path = os.path.join(os.path.dirname(os.path.abspath(_core.__file__)), *parts)
    if not os.path.exists(path):
        raise FileNotFoundError(f"{path} is missing: the C++ library comes with `pip install`")
    return path
