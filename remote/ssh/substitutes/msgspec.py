"""The part of msgspec that reads a job's spec, the Python hook's events and the settings."""

import contextlib
import dataclasses
import functools
import json as standard_json
import types
import typing
from typing import Any

_SWITCHES = {"true": True, "1": True, "false": False, "0": False}
_type_hints: Any = functools.cache(typing.get_type_hints)


class DecodeError(ValueError):
    """The text is not JSON."""


class ValidationError(DecodeError):
    """The data does not have the type."""


def convert(value: Any, type: Any, *, strict: bool = True, dec_hook: object = None) -> Any:
    """Without `strict`, text may stand for a number or a switch. No setting read here needs `dec_hook`."""
    origin, arguments = typing.get_origin(type), typing.get_args(type)
    inner = functools.partial(convert, strict=strict)
    if origin in (typing.Union, types.UnionType):
        for option in arguments:
            with contextlib.suppress(ValidationError):
                return inner(value, option)
    elif origin is list and isinstance(value, list):
        return [inner(item, arguments[0]) for item in value]
    elif origin is dict and isinstance(value, dict):
        return {key: inner(item, arguments[1]) for key, item in value.items()}
    elif dataclasses.is_dataclass(type) and isinstance(value, dict):
        given = {name: inner(value[name], hint) for name, hint in _type_hints(type).items() if name in value}
        with contextlib.suppress(TypeError):
            return type(**given)  # type: ignore[operator]
    elif type is Any or value.__class__ is type or (origin is typing.Literal and value in arguments):
        return value
    elif type is float and value.__class__ is int:
        return float(value)
    elif not strict:
        with contextlib.suppress(ValueError, KeyError, OverflowError):
            return _loosely(value, type)
    raise ValidationError(f"Expected `{getattr(type, '__name__', type)}`, got `{value.__class__.__name__}`")


def _loosely(value: Any, wanted: Any) -> Any:
    if wanted is bool and value.__class__ in (str, int):
        return _SWITCHES[str(value).lower()]
    if wanted in (int, float) and value.__class__ in (str, float) and wanted(float(value)) == float(value):
        return wanted(float(value))
    raise ValueError(value)


def _decode(text: bytes | str, *, type: Any = Any) -> Any:
    try:
        data = standard_json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DecodeError(str(error)) from None
    return convert(data, type)


json = types.SimpleNamespace(decode=_decode)
