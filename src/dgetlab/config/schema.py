"""The scalar types and the base class of all config models."""

from typing import Annotated, ClassVar

import pydantic
from pydantic import BeforeValidator, Field


def _reject_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {value}")
    return value


def _wrap_in_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


Count = Annotated[int, BeforeValidator(_reject_boolean), Field(gt=0)]
Seed = Annotated[int, BeforeValidator(_reject_boolean), Field(ge=0)]
PositiveFloat = Annotated[float, BeforeValidator(_reject_boolean), Field(gt=0, allow_inf_nan=False)]
FiniteFloat = Annotated[float, BeforeValidator(_reject_boolean), Field(allow_inf_nan=False)]
Label = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*$")]
type OneOrMore[T] = Annotated[list[T], BeforeValidator(_wrap_in_list), Field(min_length=1)]


class Section(pydantic.BaseModel):
    """A mapping in a config. If `shorthand_key` is set, a string is short for `{shorthand_key: string}`."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)
    shorthand_key: ClassVar[str | None] = None

    @classmethod
    def list_keys(cls) -> list[str]:
        """Return the keys that a config may give in this section."""
        return list(cls.model_fields)

    @classmethod
    def _parse_keys(cls, raw_section: dict[str, object]) -> dict[str, object]:
        """Return the values of the model's fields, after rejecting an unknown key."""
        if cls.model_config["extra"] == "forbid":
            known_keys = cls.list_keys()
            for key in raw_section:
                if key not in known_keys:
                    raise ValueError(f"unknown key {key!r}; choose from {', '.join(known_keys)}")
        return raw_section

    @pydantic.model_validator(mode="before")
    @classmethod
    def _parse_section(cls, value: object) -> object:
        if isinstance(value, str) and cls.shorthand_key:
            return {cls.shorthand_key: value}
        return cls._parse_keys(value) if isinstance(value, dict) else value
