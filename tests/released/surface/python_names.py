"""The Python modules that a program may use: names, signatures, fields and methods."""

import ast
import dataclasses
import importlib
import inspect
import pkgutil
import textwrap
from inspect import Parameter

from pydantic import BaseModel

MODULES = (
    *("federation.engine", "federation.local", "federation.update", "federation.strategies"),
    *("models.inspector", "models.folder", "models.golden"),
    *("boards.boxes", "boards.images", "boards.dataset"),
)
# Defined elsewhere, but the module's own functions take or return them.
_PASSED_ON = {
    "federation.engine": ("Limits", "Layout", "FederationError"),
    "models.folder": ("ModelError",),
    "boards.dataset": ("Dataset", "Sample", "DataError"),
}
_OWN_PACKAGES = ("boards", "federation", "models")
_PROTOCOLS = ("__call__", "__len__", "__getitem__", "__iter__", "__enter__", "__exit__")
_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def describe():
    strategies = importlib.import_module("federation.strategies")
    inner = pkgutil.iter_modules(strategies.__path__, "federation.strategies.")
    described = {}
    for module in map(importlib.import_module, (*MODULES, *(each.name for each in inner))):
        for name in _public_names(module):
            value = getattr(module, name)
            described[f"{module.__name__}:{name}"] = _signature(value)
            for member in _members(value) if _is_own_class(value) else ():
                described[f"{module.__name__}:{name}.{member}"] = _signature(
                    getattr(value, member, None)
                )
    return described


def broken(pinned):
    for name, then in pinned.items():
        module, _, path = name.partition(":")
        owner, _, member = path.partition(".")
        try:
            value = getattr(importlib.import_module(module), owner)
        except (ImportError, AttributeError):
            yield f"{name} is gone"
            continue
        if member and not (hasattr(value, member) or member in _members(value)):
            yield f"{name} is gone"
        elif then is not None:
            value = getattr(value, member, None) if member else value
            yield from (f"{name} {fault}" for fault in _incompatibilities(then, value))


def _public_names(module):
    """What the module defines or passes on. A package passes on every class that it imports."""
    names = [*getattr(module, "__all__", ()), *_PASSED_ON.get(module.__name__, ())]
    if hasattr(module, "__path__"):
        names += [name for name, value in vars(module).items() if _is_own_class(value)]
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.append(node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            names += [n.id for each in targets for n in ast.walk(each) if isinstance(n, ast.Name)]
    return [name for name in dict.fromkeys(names) if not name.startswith("_") and name != "log"]


def _is_own_class(value):
    return isinstance(value, type) and value.__module__.startswith(_OWN_PACKAGES)


def _members(kind):
    names = set(kind.model_fields) if issubclass(kind, BaseModel) else set()
    if dataclasses.is_dataclass(kind):
        names |= {field.name for field in dataclasses.fields(kind)}
    for base in filter(_is_own_class, kind.__mro__):
        names |= set(vars(base)) - {"model_config"}
        names |= {
            node.attr
            for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(base))))
            if isinstance(node, ast.Attribute)
            and isinstance(node.ctx, ast.Store)
            and getattr(node.value, "id", None) == "self"
        }
    return sorted(name for name in names if not name.startswith("_") or name in _PROTOCOLS)


def _signature(value):
    """Each parameter as its name, its kind and its default. None for what is not called."""
    is_called = inspect.isfunction(value) or inspect.ismethod(value) or _is_own_class(value)
    if not is_called or (_is_own_class(value) and not inspect.isfunction(value.__init__)):
        return None
    return [
        [parameter.name, parameter.kind.name, _default(parameter)]
        for parameter in inspect.signature(value).parameters.values()
    ]


def _default(parameter):
    if parameter.default is Parameter.empty:
        return "required"
    is_plain = isinstance(parameter.default, str | int | float | tuple | None)
    return repr(parameter.default) if is_plain else "optional"


def _incompatibilities(then, value):
    """Every call that was right must still be, with each argument meaning what it did."""
    if not callable(value):
        yield "can no longer be called"
        return
    signature = inspect.signature(value)
    then = [(name, getattr(Parameter, kind), default) for name, kind, default in then]
    named = [(name, kind, default) for name, kind, default in then if kind not in _VARIADIC]
    for given in (named, [each for each in named if each[2] == "required"]):
        positional = [name for name, kind, _ in given if kind in _POSITIONAL]
        keywords = {name: None for name, kind, _ in given if kind is Parameter.KEYWORD_ONLY}
        try:
            signature.bind(*positional, **keywords)
            signature.bind(**{name: None for name, _, _ in given})
        except TypeError as error:
            yield f"refuses a call that was right: {error}"
    kinds = {parameter.kind for parameter in signature.parameters.values()}
    if {kind for _, kind, _ in then if kind in _VARIADIC} - kinds:
        yield "no longer takes any number of arguments"
    old_order = [name for name, kind, _ in then if kind in _POSITIONAL]
    new_order = [each.name for each in signature.parameters.values() if each.kind in _POSITIONAL]
    for old, new in zip(old_order, new_order, strict=False):
        # A renamed parameter keeps its place, and its old name becomes a keyword.
        if old != new and old in new_order:
            yield f"has {new} in the place of {old}"
    for name, kind, default in named:
        now = signature.parameters.get(name)
        is_comparable = now and now.kind is kind and default not in ("required", "optional")
        if is_comparable and _default(now) != default:
            yield f"has {name}={_default(now)}, which was {default}"
