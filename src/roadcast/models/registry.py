"""From a name such as `res-stnet:fixed-graph`, and `--set` options, to a model and its config."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any, Literal, get_args, get_origin, get_type_hints

from roadcast.errors import RoadcastError
from roadcast.models.base import Model

MODELS = {
    "anchornet": "anchornet.model:AnchorNet",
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
EFFORTS = ("quick", "standard", "best")


def model_type(name: str) -> type[Model[Any]]:
    family = name.partition(":")[0]
    if family not in MODELS:
        raise RoadcastError(f"Unknown model {family!r}; use one of {', '.join(MODELS)}.")
    module, _, attribute = MODELS[family].partition(":")
    found: type[Model[Any]] = getattr(import_module(f"roadcast.models.{module}"), attribute)
    return found


def configure(name: str, effort: str, overrides: Mapping[str, object]) -> Any:
    """The model's config after its effort, its named settings, then the overrides."""
    if effort not in EFFORTS:
        raise RoadcastError(f"Unknown effort {effort!r}; use {', '.join(EFFORTS)}.")
    kind, (family, *settings) = model_type(name), name.split(":")
    values = dict(kind.efforts.get(effort, {}))
    for setting in settings:
        if setting not in kind.settings:
            choices = ", ".join(kind.settings) or "none"
            raise RoadcastError(f"{family} has no setting {setting!r}; it has {choices}.")
        values |= kind.settings[setting]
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
    least = 1 if kind is int and default != 0 else 0
    limit = 1 if key.endswith("dropout") else float("inf")
    try:
        if least <= (number := kind(text)) < limit:
            return number
    except ValueError:
        pass
    wanted = "a whole number" if kind is int else "a number"
    raise RoadcastError(f"{key} cannot be {text!r}; give {wanted} from {least} to under {limit}.")
