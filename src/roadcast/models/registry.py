"""From a name such as `res-stnet:fixed-graph`, and `--set` options, to a model and its config."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any, Literal, get_args, get_origin, get_type_hints

from roadcast.errors import RoadcastError
from roadcast.models.base import Model

Effort = Literal["quick", "standard", "best"]
ENTRY_POINTS = "roadcast.models"

# Imported when first named, so that using one model does not load them all.
BUILT_IN = {
    "anchornet": "anchornet.model:AnchorNet",
    "pretrained": "anchornet.model:Unfitted",
    "persistence": "baselines:Persistence",
    "climatology": "baselines:Climatological",
    "blend": "anchored.blend:Blend",
    "res-dlinear": "anchored.dlinear:ResDLinear",
    "res-tcn": "anchored.tcn:ResTcn",
    "res-stnet": "anchored.tcn:ResStNet",
    "stid": "anchored.stid:Stid",
    "gwnet": "anchored.gwnet:GraphWaveNet",
    "st-fgdir": "st_fgdir.model:StFgdir",
    "memd-rnn": "memd_rnn.model:MemdRnn",
}
_registered: dict[str, type[Model[Any]]] = {}


def register_model(name: str, model: type[Model[Any]]) -> None:
    """Let `fit`, `benchmark` and `load` use a model of your own, in this process.

    A package does the same for every process, the command line included, with an entry point in
    the group `roadcast.models`.

    Args:
        name: Lower-case letters, digits and hyphens. Model files store it in place of any code.
        model: A subclass of `roadcast.models.Model`.
    """
    if name in BUILT_IN or not re.fullmatch(r"[a-z][a-z0-9_-]*", name):
        raise RoadcastError(
            f"A model cannot be named {name!r}; choose a new name of lower-case letters, "
            "digits and hyphens."
        )
    if not (isinstance(model, type) and issubclass(model, Model)):
        raise RoadcastError(f"{model!r} is not a subclass of roadcast.models.Model; make it one.")
    _registered[name] = model


@contextmanager
def registered(name: str, model: type[Model[Any]]) -> Iterator[None]:
    """Register a model for the length of a block."""
    register_model(name, model)
    try:
        yield
    finally:
        del _registered[name]


def model_type(name: str) -> type[Model[Any]]:
    family = name.partition(":")[0]
    if family in BUILT_IN:
        found: type[Model[Any]] = resolve_name(f"roadcast.models.{BUILT_IN[family]}")
        return found
    if family not in _registered:
        installed = entry_points(group=ENTRY_POINTS)
        if family not in installed.names:
            names = ", ".join([*BUILT_IN, *sorted({*_registered, *installed.names})])
            raise RoadcastError(
                f"Unknown model {family!r}; use one of {names}, or install or register it first."
            )
        register_model(family, installed[family].load())
    return _registered[family]


def configure(
    name: str,
    effort: str,
    overrides: Mapping[str, object],
    inherited: Mapping[str, object] | None = None,
) -> Any:
    """The model's config after its effort, its named settings, what it inherits, then overrides."""
    if effort not in get_args(Effort):
        raise RoadcastError(f"Unknown effort {effort!r}; use {', '.join(get_args(Effort))}.")
    kind, (family, *settings) = model_type(name), name.split(":")
    values = dict(kind.efforts.get(effort, {}))
    for setting in settings:
        if setting not in kind.settings:
            choices = ", ".join(kind.settings) or "none"
            raise RoadcastError(f"{family} has no setting {setting!r}; it has {choices}.")
        values |= kind.settings[setting]
    values |= inherited or {}
    types = get_type_hints(kind.config_type)
    for spelled, value in overrides.items():
        key = spelled.replace("-", "_")
        if key not in types:
            raise RoadcastError(f"{family} has no option {key!r}; it has {', '.join(types)}.")
        values[key] = _parsed(key, str(value), types[key], getattr(kind.config_type, key))
    return kind.config_type(**values)


def _parsed(key: str, text: str, kind: Any, default: object) -> object:
    if kind is bool or get_origin(kind) is Literal:
        choices = {str(choice).lower(): choice for choice in get_args(kind) or (True, False)}
        if text.lower() not in choices:
            raise RoadcastError(f"{key} cannot be {text!r}; use {', '.join(choices)}.")
        return choices[text.lower()]
    if kind is str:
        return text
    least = 1 if kind is int and default != 0 else 0
    limit = 1 if key.endswith("dropout") else float("inf")
    try:
        if least <= (number := kind(text)) < limit:
            return number
    except ValueError:
        pass
    wanted = "a whole number" if kind is int else "a number"
    raise RoadcastError(f"{key} cannot be {text!r}; give {wanted} from {least} to under {limit}.")
