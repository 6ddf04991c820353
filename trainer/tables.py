"""Fills frozen dataclasses from a recipe's tables, with every key and type checked."""

import dataclasses
import difflib
import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

from pydantic import TypeAdapter, ValidationError

from camvig_core.errors import CamViGError

T = TypeVar("T")
Table = dict[str, Any]


def keys_of(settings: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(settings)]


def refuse_unknown(given: Collection[str], known: Collection[str], what: str = "key") -> None:
    for name in given:
        if name not in known:
            near = difflib.get_close_matches(name.lower(), list(known), 1)
            hint = f"did you mean {near[0]!r}?" if near else f"use one of {', '.join(known)}"
            raise CamViGError(f"unknown {what} {name!r}; {hint}")


def typed(key: str, value: Any, kind: Any) -> Any:
    """Return `value` as the type `kind`. A list may become a tuple, but "3" is never a number."""
    try:
        return TypeAdapter(kind).validate_json(json.dumps(value, allow_nan=False), strict=True)
    except ValidationError as error:
        raise CamViGError(f"{key} = {value!r}: {error.errors()[0]['msg'].lower()}") from None
    except (TypeError, ValueError):
        raise CamViGError(f"{key} cannot be {value}") from None


def updated(defaults: T, table: Mapping[str, Any]) -> T:
    """Copy a dataclass with the table's values. Nested tables update nested dataclasses."""
    refuse_unknown(table, keys_of(defaults))
    kinds = get_type_hints(type(defaults))
    changes = {}
    for key, value in table.items():
        if dataclasses.is_dataclass(inner := getattr(defaults, key)):
            with inside(key):
                changes[key] = updated(inner, typed(key, value, dict))
        else:
            changes[key] = typed(key, value, kinds[key])
    return dataclasses.replace(defaults, **changes)  # type: ignore[type-var]


def tables_under(recipe: Table, key: str) -> list[Table]:
    """Return a recipe's [[data]] or [[stage]] tables."""
    tables = recipe.get(key, [])
    if not isinstance(tables, list) or not all(isinstance(each, dict) for each in tables):
        raise CamViGError(f"write each {key} as a [[{key}]] table, with two brackets")
    return tables


def located(name: str, home: Path) -> Path:
    try:
        return (home / Path(name).expanduser()).resolve()
    except (ValueError, RuntimeError):
        raise CamViGError(f"{name!r} is not a path") from None


@contextmanager
def inside(place: object) -> Iterator[None]:
    """Prefix any refusal from the block with the place in the recipe where it arose."""
    try:
        yield
    except CamViGError as error:
        raise CamViGError(
            f"{place}: {error.cause}", *error.remedies, setting=error.setting
        ) from None


def flattened(settings: Any, prefix: str = "") -> dict[str, Any]:
    """Return a dataclass's values as JSON would hold them, with dotted keys for nested ones."""
    return dotted(dataclasses.asdict(settings), prefix)


def dotted(table: Table, prefix: str = "") -> dict[str, Any]:
    """Flatten nested tables into one, with keys such as "model.codec.signal"."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat |= dotted(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = list(value) if isinstance(value, tuple) else value
    return flat


def nested(flat: dict[str, Any]) -> Table:
    """Undo `dotted`."""
    table: Table = {}
    for key, value in flat.items():
        *outer, last = key.split(".")
        reduce(lambda inner, name: inner.setdefault(name, {}), outer, table)[last] = value
    return table
