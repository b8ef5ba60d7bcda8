"""Validation of API options and of TOML configuration files."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from aeromap.errors import OptionError, SettingsError


class Settings(BaseModel):
    """Base class of the tables of configuration files."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Options(Settings):
    """Base class of API options. Each field has the name of its API parameter.

    The constructor raises `OptionError` for an invalid field.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True)

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            details = error.errors()[0]
            reason = _get_reason(details).replace("Input should", "must")
            if not details["loc"]:
                raise SettingsError(reason) from error
            parameter = str(details["loc"][0])
            raise OptionError(parameter, values.get(parameter), reason) from error

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any], **overrides: Any) -> Self:
        """Take each field from the `arguments` of an API function. None selects its default."""
        values = {
            name: Path(value) if isinstance(value, os.PathLike) else value
            for name in cls.model_fields
            if (value := arguments.get(name)) is not None
        }
        return cls(**values | overrides)


def read_toml(path: Path) -> dict[str, Any]:
    """Parse a TOML file, or raise `SettingsError`."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise SettingsError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except (ValueError, RecursionError) as error:  # Also for excessive digits or nesting.
        raise SettingsError(f"{path}: not valid TOML: {error}") from error


def deep_merge(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """A copy of `base` updated with `overrides`, recursively for nested tables."""
    result = dict(base)
    for key, value in overrides.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = deep_merge(base[key], value) if both_tables else value
    return result


def validate_config[T: BaseModel](
    config_type: type[T], values: dict[str, Any], origin: object
) -> T:
    """Build `config_type`, or raise `SettingsError` with `origin` and the invalid key."""
    try:
        return config_type.model_validate(values)
    except ValidationError as error:
        first_error = error.errors()[0]
        key = ".".join(str(part) for part in first_error["loc"] if part != "[key]")
        reason = _get_reason(first_error)
        if first_error["type"] == "extra_forbidden":
            reason = "unknown key" + _suggest_key(str(first_error["loc"][-1]), config_type)
        raise SettingsError(f"{origin}: {key}: {reason}") from error


def _get_reason(details: ErrorDetails) -> str:
    return details["msg"].removeprefix("Value error, ")


def _suggest_key(key: str, config_type: type[BaseModel]) -> str:
    schema = config_type.model_json_schema()
    tables = [schema, *schema.get("$defs", {}).values()]
    valid_keys = {name for table in tables for name in table.get("properties", ())} - {key}
    matches = difflib.get_close_matches(key.lower(), sorted(valid_keys), n=1)
    return f"; did you mean '{matches[0]}'?" if matches else ""
