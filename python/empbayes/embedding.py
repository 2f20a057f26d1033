"""Where the installed package keeps its C++ library, for builds that link to it."""

from __future__ import annotations

import sys
import sysconfig
from typing import Any

from empbayes._support.installation import installed


def cmake_dir() -> str:
    """Find the folder with which CMake's `find_package(empbayes)` finds this copy.

    Returns
    -------
    str
        The value for `empbayes_DIR`.

    Examples
    --------
    >>> import os
    >>> from empbayes import embedding
    >>> os.path.isdir(embedding.cmake_dir())
    True
    """
    return installed("lib", "cmake", "empbayes")


def get_include() -> str:
    """Find the C++ headers.

    Returns
    -------
    str
        The folder that holds `empbayes/empbayes.hpp`.

    Examples
    --------
    >>> import os
    >>> from empbayes import embedding
    >>> os.listdir(embedding.get_include())
    ['empbayes']
    """
    return installed("include")


def get_library() -> str:
    """Find the static library.

    Returns
    -------
    str
        The path of `libempbayes.a`, or of `empbayes.lib` on Windows.

    Examples
    --------
    >>> import os
    >>> from empbayes import embedding
    >>> os.path.isfile(embedding.get_library())
    True
    """
    return installed("lib", "empbayes.lib" if _uses_msvc() else "libempbayes.a")


def extension_options() -> dict[str, Any]:
    """Give the options with which to build Cython code that cimports `empbayes.cpp`.

    Returns
    -------
    dict
        Keywords for a setuptools `Extension`.

    Examples
    --------
    >>> from empbayes import embedding
    >>> embedding.extension_options()["language"]
    'c++'
    """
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
