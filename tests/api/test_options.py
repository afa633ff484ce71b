"""An option is declared once, and reaches every interface."""

import inspect

import pytest

import linbayes as lb
from linbayes.api.keywords import FitOptions, SelectOptions

PUBLIC = [getattr(lb, name) for name in lb.__all__ if name.islower()]
PUBLIC += [member for name, member in vars(lb.Fit).items() if inspect.isfunction(member) and name[0] != "_"]


@pytest.mark.parametrize(("function", "keywords"), [(lb.fit, FitOptions), (lb.select, SelectOptions)])
def test_each_option_is_a_typed_keyword_and_a_flag(function, keywords, command):
    parameters, usage = inspect.signature(function).parameters, command(function.__name__, "--help").out
    for name in keywords.__annotations__:
        assert parameters[name].annotation is not inspect.Parameter.empty
        assert f"--{name.replace('_', '-')}" in usage


@pytest.mark.parametrize("function", PUBLIC, ids=lambda function: function.__name__)
def test_each_public_function_documents_its_arguments(function):
    assert [
        name for name in inspect.signature(function).parameters if name not in f"self {function.__doc__}"
    ] == []
