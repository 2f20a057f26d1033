"""The package as a guest: in a Python that is exiting, on another system, and in a wheel."""

import subprocess
import sys
from importlib import metadata

import pytest

DAEMON = """
import sys, threading, time
import numpy as np
import empbayes as eb

rng = np.random.default_rng(0)
model = eb.fit(rng.standard_t(3, 500), 1.0)
post = model.posterior(rng.normal(size=int(sys.argv[1])), 1.0)

def work():
    while True:
        post.quantile(rng.uniform())

class SlowExit:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)  # long enough for the thread to ask for the GIL

sys.slow_exit = SlowExit()
threading.Thread(target=work, daemon=True).start()
time.sleep(0.05)
"""

WITHOUT_POSIX_SIGNALS = """
import signal, sys
from empbayes.cli import main

del signal.SIGHUP, signal.SIGPIPE
sys.exit(main())
"""


# A short call asks for the GIL when it ends, and a long one when it looks for Ctrl-C.
@pytest.mark.parametrize("rows", [1000, 2_000_000])
def test_python_exits_cleanly_while_a_daemon_thread_is_in_a_call(rows):
    command = [sys.executable, "-c", DAEMON, str(rows)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_command_meets_a_closed_pipe_without_posix_signals():
    command = [sys.executable, "-c", WITHOUT_POSIX_SIGNALS, "shrink", "-", "--method", "naive"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as process:
        process.stdout.close()
        _, errors = process.communicate(b"estimate,se\n1,1\n2,1\n3,1\n")
    assert process.returncode == 141, errors


def test_the_wheel_carries_the_notices_of_what_is_compiled_in():
    try:
        notice = metadata.distribution("empbayes").read_text("licenses/NOTICE")
    except metadata.PackageNotFoundError:
        pytest.skip("the extension was built in place, with no wheel")
    assert {"Boost.Math", "Eigen", "xsimd", "nlohmann/json", "pybind11"} <= set(notice.splitlines())
