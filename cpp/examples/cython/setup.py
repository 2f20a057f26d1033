"""Build with `python setup.py build_ext --inplace`."""

from Cython.Build import cythonize
from setuptools import Extension, setup

from empbayes.embedding import extension_options

setup(ext_modules=cythonize(Extension("loops", ["loops.pyx"], **extension_options())))
