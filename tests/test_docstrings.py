"""A public name's docstring gives each parameter, with its default, and an example that runs."""

import doctest
import inspect
import re

import pytest

import dbmlib
from dbmlib import datasets, estimators
from dbmlib.classification.class_rbm import ClassRBM
from dbmlib.classification.classifier import Classifier
from dbmlib.estimators.generative import Generative
from dbmlib.learning.epk import WeightPosterior
from dbmlib.learning.gated import GatedRBM
from dbmlib.tables.columns import Columns

PUBLIC = [getattr(module, name) for module in (dbmlib, estimators) for name in module.__all__]
PUBLIC += [datasets.data_folder, datasets.fetch_dataset, datasets.unfoveate]
UNEXPORTED = ClassRBM, GatedRBM, Classifier, WeightPosterior, Columns, Generative
INNER = "_|set_|network|inputs|log_z_"
METHODS = [
    getattr(owner, name)
    for owner in [*filter(inspect.isclass, PUBLIC), *UNEXPORTED]
    for name in vars(owner)
    if inspect.isroutine(getattr(owner, name, None)) and not re.match(INNER, name)
]


@pytest.mark.parametrize("thing", PUBLIC + METHODS, ids=lambda thing: thing.__qualname__)
def test_each_parameter_has_its_meaning_and_its_true_default(thing):
    entry = r"^(\w+) : .+?(?:, default=(.+))?\n    \S"
    signature = inspect.signature(thing).parameters.values()
    assert re.findall(entry, inspect.getdoc(thing), re.MULTILINE) == [
        (p.name, "" if p.default is p.empty else repr(p.default).replace("'", '"'))
        for p in signature
        if p.name != "self"
    ]


@pytest.mark.parametrize("thing", PUBLIC, ids=lambda thing: thing.__qualname__)
def test_each_example_gives_what_it_shows(thing, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(thing.__doc__, {}, thing.__name__, None, 0)
    failed, tried = doctest.DocTestRunner().run(example)
    assert tried and not failed
