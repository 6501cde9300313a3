"""Whatever docs/api.md shows has a numpydoc docstring that matches its signature.

A property, or a method that takes nothing or refuses, needs only a line: its class has the example.
"""

import dataclasses
import inspect
import re
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import NoReturn

import pytest

REFERENCE = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")
DIRECTIVE = re.compile(r"^\.\. auto\w+:: ([\w.]+)(\(\))?\n((?:   :.*\n)*)", re.M)
SHOWN = {name: (bool(hidden), options) for name, hidden, options in DIRECTIVE.findall(REFERENCE)}


def sections(thing):
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}$", inspect.getdoc(thing) or "", flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def entries(section):
    """The names that a section describes, as in `a, b : int` or `*rest`."""
    heads = re.findall(r"^[\w*][^:\n]*", section, re.M)
    return {name.strip(" *") for head in heads for name in head.split(",")}


def members(cls, options):
    listed = dict(re.findall(r":([\w-]+): *(.*)", options))
    if listed.get("members", "none"):
        return re.findall(r"\w+", listed.get("members", ""))
    owners = cls.__mro__ if "inherited-members" in listed else [cls]
    names = {name for owner in owners for name in vars(owner) if not name.startswith("_")}
    return sorted(names - set(re.findall(r"\w+", listed.get("exclude-members", ""))))


def has_docstring(member):
    """A constant would pass off the docstring of its type."""
    is_code = inspect.isroutine(member) or isinstance(member, property | cached_property)
    return is_code and bool(inspect.getdoc(member))


def needs_sections(member):
    if not inspect.isfunction(member):
        return False
    signature = inspect.signature(member)
    return len(signature.parameters) > 1 and signature.return_annotation is not NoReturn


def faults_of_call(thing, returns=True):
    found, signature = sections(thing), inspect.signature(thing)
    wanted = set(signature.parameters) - {"self"}
    if mismatched := wanted ^ entries(found.get("Parameters", "")):
        yield f"Parameters and the signature differ in {sorted(mismatched)}"
    if returns and signature.return_annotation is not None and "Returns" not in found:
        yield "no Returns"
    if ">>>" not in found.get("Examples", ""):
        yield "no example"


def faults_of_class(cls, hides_signature, options):
    if hides_signature or issubclass(cls, Exception):
        if ">>>" not in sections(cls).get("Examples", ""):
            yield "no example"
    else:
        yield from faults_of_call(cls, returns=False)
    described = set()
    for owner in cls.__mro__:
        described |= entries(sections(owner).get("Attributes", ""))
    if hides_signature and dataclasses.is_dataclass(cls):
        fields = {field.name for field in dataclasses.fields(cls) if field.name[0] != "_"}
        if missing := fields - described:
            yield f"Attributes lacks {sorted(missing)}"
    for name in members(cls, options):
        member = getattr(cls, name)
        if needs_sections(member):
            yield from (f"{name}: {fault}" for fault in faults_of_call(member))
        elif name not in described and not has_docstring(member):
            yield f"{name}: no docstring"


@pytest.mark.parametrize("name", SHOWN)
def test_a_public_name_is_documented(name):
    thing = resolve_name(":".join(name.rsplit(".", 1)))  # `association` is a package too
    is_class = inspect.isclass(thing)
    faults = list(faults_of_class(thing, *SHOWN[name]) if is_class else faults_of_call(thing))
    assert not faults, "; ".join(faults)


def test_a_docstring_that_has_fallen_behind_is_found():
    def renamed(level, *rest) -> float:
        """A function.

        Parameters
        ----------
        alpha : float
            The level: a share.
        *rest
        """

    assert list(faults_of_call(renamed)) == [
        "Parameters and the signature differ in ['alpha', 'level']",
        "no Returns",
        "no example",
    ]
