"""Programs built against the installed package give Python's numbers."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import empbayes as eb
from bench.data import simulate
from bench.studies.tables import risk_ratios
from empbayes import embedding

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "cpp" / "examples"
KEPT_MODEL = Path(__file__).parents[1] / "data" / "model_v1.json"
TOOLS = os.pathsep.join([os.path.dirname(sys.executable), os.environ.get("PATH", "")])


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def installed():
    try:
        embedding.get_library()
    except FileNotFoundError:
        pytest.skip("the extension was built in place: only `pip install` adds the C++ library")


@pytest.fixture(scope="module")
def cmake():
    return shutil.which("cmake", path=TOOLS) or pytest.skip("cmake is not installed")


def build_example(name, cmake, build):
    env = {**os.environ, "PATH": TOOLS}
    found_in = run(sys.executable, "-m", "empbayes", "--cmake-dir").strip()
    run(cmake, "-S", EXAMPLES / name, "-B", build, f"-Dempbayes_DIR={found_in}", env=env)
    run(cmake, "--build", build, env=env)
    return build / name


@pytest.fixture(scope="module")
def score(installed, cmake, tmp_path_factory):
    return build_example("score", cmake, tmp_path_factory.mktemp("score"))


def test_cpp_fits_pythons_model_to_the_bit(installed, cmake, tmp_path):
    program = build_example("fit", cmake, tmp_path)
    lifts = risk_ratios(np.random.default_rng(0))
    for estimate, se, *_ in simulate(30, "t3"), simulate(70_000, "sparse"), lifts:
        lines = "".join(f"{y} {error}\n" for y, error in zip(estimate, se, strict=True))
        printed = np.loadtxt(run(program, tmp_path / "m.json", input=lines).splitlines())
        post = eb.shrink(estimate, se)
        assert (tmp_path / "m.json").read_text() == post.model.handle.to_json()
        assert_array_equal(printed, np.column_stack([post.mean, post.sd]))


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """A saved model, and new rows, some of them awkward, with their posterior."""
    model, path = eb.fit(*simulate(500, "skewed")[:2]), tmp_path_factory.mktemp("fit") / "m.json"
    model.save(path)
    estimate, se, _ = simulate(300, "t3", seed=1)
    estimate[0], se[1], se[2] = np.nan, 0.0, np.inf
    return path, model.posterior(estimate, se)


def test_the_example_agrees_with_python(score, fitted):
    path, post = fitted
    lines = "".join(f"{y} {se}\n" for y, se in zip(post.estimate, post.se, strict=True))
    printed = np.loadtxt(run(score, path, input=lines).splitlines())
    assert_allclose(printed, np.column_stack([post.mean, post.sd]), rtol=1e-12)


def test_the_example_takes_covariates_and_groups(score):
    printed = run(score, KEPT_MODEL, input='0.4 0.7 1.5 "b c" Zürich\r\n')
    covariates = {"x": 1.5, "kind": "b c"}
    post = eb.load(KEPT_MODEL).posterior(0.4, 0.7, covariates=covariates, by="Zürich", df=np.inf)
    assert_allclose(np.loadtxt([printed]), [post.mean[0], post.sd[0]], rtol=1e-12)


@pytest.mark.parametrize(
    ("line", "message"),
    [("1 -2", "se must not be negative"), ("1,5 2", "estimate must be a number"), ("1", "absent")],
)
def test_the_example_names_a_bad_line(score, fitted, line, message):
    done = subprocess.run(
        [score, fitted[0]], input=f"0 1\n{line}\n", capture_output=True, text=True, check=False
    )
    assert done.returncode == 2
    assert "line 2" in done.stderr
    assert message in done.stderr


def test_a_checkout_configures_inside_another_project(cmake, tmp_path):
    """The outer project gets the target, keeps its build type, and installs nothing of ours."""
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\n"
        "project(outer LANGUAGES CXX)\n"
        f'add_subdirectory("{ROOT}" empbayes)\n'
        f'add_executable(score "{EXAMPLES}/score/score.cpp")\n'
        "target_link_libraries(score PRIVATE empbayes::empbayes)\n"
    )
    build, env = tmp_path / "build", {**os.environ, "PATH": TOOLS, "CMAKE_BUILD_TYPE": ""}
    # Nothing is compiled, so any folder stands in for the header-only libraries.
    headers = [
        f"-DEMPBAYES_{name}_DIR={tmp_path}" for name in ("XSIMD", "EIGEN", "JSON", "BOOST_MATH")
    ]
    run(cmake, "-S", tmp_path, "-B", build, *headers, env=env)
    assert "CMAKE_BUILD_TYPE:STRING=\n" in (build / "CMakeCache.txt").read_text()
    run(cmake, "--install", build, "--prefix", tmp_path / "prefix", env=env)
    assert not (tmp_path / "prefix").exists()


def test_a_cython_loop_agrees_with_python(installed, fitted, tmp_path, monkeypatch):
    pytest.importorskip("Cython")
    shutil.copytree(EXAMPLES / "cython", tmp_path, dirs_exist_ok=True)
    quick = {**os.environ, "CFLAGS": "-O0 -g0", "CXXFLAGS": "-O0 -g0"}
    run(sys.executable, "setup.py", "build_ext", "--inplace", cwd=tmp_path, env=quick)
    monkeypatch.syspath_prepend(tmp_path)
    import loops

    path, post = fitted
    expected = np.column_stack([post.mean, post.sd, post.interval()[0]])
    assert_allclose(loops.row_by_row(path, post.estimate, post.se), expected, rtol=1e-12)
    assert_allclose(loops.in_one_batch(path, post.estimate, post.se), post.mean, rtol=1e-12)
    rows, weights = simulate(600)[:2], 1.0 + np.arange(600) % 3
    model = eb.fit(*rows, weights=weights, se_from_estimate=False)
    assert loops.fitted(*rows, weights) == model.handle.to_json()
    with pytest.raises(ValueError, match="se must not be negative"):
        loops.row_by_row(path, np.zeros(1), -np.ones(1))
