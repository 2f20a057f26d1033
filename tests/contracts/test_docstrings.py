"""Everything public explains itself, with an example that runs."""

import doctest
import inspect
import re

import matplotlib
import pytest
from matplotlib import pyplot

import empbayes as eb
from empbayes.assess.simulation import Simulation
from empbayes.model.coefficients import Coefficients
from empbayes.model.priors import Priors
from empbayes.model.ranking import Ranks
from empbayes.model.summary import Summary
from empbayes.populations.estimates import GroupEstimates
from empbayes.streaming import StreamedPosterior

NAMED = [
    *(getattr(eb, name) for name in eb.__all__),
    *(getattr(eb.plots, name) for name in eb.plots.__all__),
    *(
        f
        for _, f in inspect.getmembers(eb.embedding, inspect.isfunction)
        if inspect.getmodule(f) is eb.embedding
    ),
]
# Results that only other calls make.
RETURNED = [Coefficients, GroupEstimates, Priors, Ranks, Simulation, StreamedPosterior, Summary]
NOT_BUILT_BY_USERS = [
    *RETURNED,
    eb.Diagnosis,
    eb.Effects,
    eb.JointPosterior,
    eb.NpmleFit,
    eb.RobustIntervals,
    eb.Transfer,
    eb.Validation,
]


def is_public(each):
    return each.__name__[0] != "_"


def members(kind):
    """By the class that documents each: an override may leave that to its base."""
    bases = (base for base in kind.__mro__ if base.__module__.startswith("empbayes"))
    return [(name, each) for base in bases for name, each in vars(base).items() if name[0] != "_"]


CLASSES = [each for each in (*NAMED, *RETURNED) if inspect.isclass(each)]
METHODS = [each for kind in CLASSES for _, each in members(kind) if inspect.isfunction(each)]
DOCUMENTED = list(
    dict.fromkeys(
        each for each in (*NAMED, *RETURNED, *METHODS) if is_public(each) and each.__doc__
    )
)
CALLED = [each for each in DOCUMENTED if each not in (*NOT_BUILT_BY_USERS, eb.EmpbayesWarning)]


@pytest.mark.parametrize("kind", CLASSES)
def test_every_method_and_property_has_a_docstring(kind):
    names = [name for name, each in members(kind) if hasattr(each, "__get__")]
    assert [name for name in names if not inspect.getdoc(getattr(kind, name))] == []


def test_every_name_has_a_docstring():
    assert [each for each in NAMED if not each.__doc__ and is_public(each)] == []


@pytest.mark.parametrize("public", CALLED, ids=lambda each: each.__qualname__)
def test_arguments_and_results_are_described(public):
    text, signature = inspect.getdoc(public), inspect.signature(public)
    entries = re.findall(r"^(\w+(?:, \w+)*) : \S", text, re.MULTILINE)
    described = {name for entry in entries for name in entry.split(", ")}
    assert set(signature.parameters) - described <= {"self"}
    assert all(each.kind is not each.VAR_KEYWORD for each in signature.parameters.values())
    if not inspect.isclass(public) and signature.return_annotation != "None":
        assert "\nReturns\n-------\n" in text


@pytest.mark.parametrize("public", DOCUMENTED, ids=lambda each: each.__qualname__)
def test_the_example_runs(public):
    matplotlib.use("Agg")
    example = doctest.DocTestParser().get_doctest(public.__doc__, {}, public.__name__, None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    pyplot.close("all")
    assert attempted > 0
    assert failed == 0
