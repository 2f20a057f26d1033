import signal

import pytest
from hypothesis import settings

from bench.data import data_path
from empbayes import _core

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")
# A run started in the background inherits an ignored Ctrl-C, which some tests send.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def public_data():
    """Reads a public data set by file name, or skips the test where it is absent."""

    def read(name, **options):
        import pandas as pd

        path = data_path(name)
        if not path.exists():
            pytest.skip(f"{name} is absent: set EMPBAYES_DATA to the folder that holds it")
        return pd.read_csv(path, **options)

    return read


@pytest.fixture(params=["baseline", "avx2", "avx512"])
def isa(request):
    """Runs the test once with each instruction set that this CPU has."""
    wanted, widest = getattr(_core.Isa, request.param), _core.widest_isa()
    if wanted.value > widest.value:
        pytest.skip(f"this CPU lacks {request.param}")
    _core.set_active_isa(wanted)
    yield request.param
    _core.set_active_isa(widest)
