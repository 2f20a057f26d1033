"""Where the installed package keeps its C++ library, for builds that link to it."""

from __future__ import annotations

import sys
import sysconfig
from typing import Any

from empbayes._support.installation import installed


def cmake_dir() -> str:
    """The value of `empbayes_DIR` with which `find_package(empbayes)` finds this copy."""
    return installed("lib", "cmake", "empbayes")


def get_include() -> str:
    """The folder that holds `empbayes/empbayes.hpp`."""
    return installed("include")


def get_library() -> str:
    """The static library, `libempbayes.a`, or `empbayes.lib` on Windows."""
    return installed("lib", "empbayes.lib" if _uses_msvc() else "libempbayes.a")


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
