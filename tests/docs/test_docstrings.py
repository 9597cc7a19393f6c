"""The API reference is made of docstrings, so every public name needs a whole one."""

import dataclasses
import inspect
import pkgutil
import re
from functools import cached_property
from pathlib import Path

import pytest

import roadcast

REFERENCE = Path(__file__).parents[2] / "docs" / "api.md"
LISTED = re.findall(r"^::: (\S+)", REFERENCE.read_text(), re.MULTILINE)


def public_things():
    for path in LISTED:
        thing = pkgutil.resolve_name(path)
        yield pytest.param(thing, id=path)
        for name, member in vars(thing).items() if inspect.isclass(thing) else ():
            is_code = isinstance(member, property | cached_property | classmethod | staticmethod)
            if not name.startswith("_") and (is_code or inspect.isfunction(member)):
                yield pytest.param(getattr(thing, name), id=f"{path}.{name}")


def parameters_of(thing):
    if dataclasses.is_dataclass(thing):
        return list(inspect.get_annotations(thing))
    return (
        list(inspect.signature(thing).parameters)
        if inspect.isfunction(thing) or inspect.ismethod(thing)
        else []
    )


def test_the_reference_lists_every_public_name():
    assert {f"roadcast.{name}" for name in roadcast.__all__} <= set(LISTED)


@pytest.mark.parametrize("thing", list(public_things()))
def test_a_public_name_has_a_docstring_that_names_its_parameters(thing):
    assert thing.__doc__
    named = {
        name for pair in re.findall(r"^\s*(\w+):|`(\w+)`", thing.__doc__, re.M) for name in pair
    }
    wanted = [name for name in parameters_of(thing) if name != "self" and name[0] != "_"]
    assert [name for name in wanted if name not in named] == []
