"""Typed fields that declare their role, and the messages for a wrong value."""

import re
from collections.abc import Iterator, Mapping
from enum import Flag, auto
from functools import cache
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, WrapValidator
from pydantic_core import ErrorDetails, PydanticCustomError

from aebench.errors import UserError, unknown
from aebench.spec.flat import Flat, canonical, flatten, nest, text


class Role(Flag):
    """A field with no role is a setting, which enters a trial's id only if it differs from its default.

    So a new field leaves every stored id alone.
    """

    ALWAYS = auto()  # enters the id even at its default, as all settings did in record format 1
    PER_MEMBER = auto()  # may differ within a stack
    RUN_ONLY = auto()  # no setting: it names the trial, locates its files or says how to run it
    NETWORK = auto()  # a baseline does without it, unless its `model.uses` names it
    PROBLEM = (
        auto()
    )  # it changes the rows or how they are scored: never tuned, and its values are ranked apart


def must_be(wanted: str) -> WrapValidator:
    """Put last in an annotation, it replaces the library's messages by one of ours."""

    def validate(value: Any, check: Any) -> Any:
        try:
            return check(value)
        except ValidationError:
            raise PydanticCustomError("must_be", wanted) from None

    return WrapValidator(validate)


Switch = Annotated[bool, Field(strict=True), must_be("true or false")]
Whole = Annotated[int, Field(strict=True, ge=0), must_be("a whole number of at least 0")]
Count = Annotated[int, Field(strict=True, ge=1), must_be("a whole number of at least 1")]
Several = Annotated[int, Field(strict=True, ge=2), must_be("a whole number of at least 2")]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Positive = Annotated[Number, Field(gt=0), must_be("a number above 0")]
NotNegative = Annotated[Number, Field(ge=0), must_be("a number of at least 0")]
Share = Annotated[Number, Field(ge=0, lt=1), must_be("from 0 to below 1")]
Fraction = Annotated[Number, Field(gt=0, lt=1), must_be("above 0 and below 1")]
Widths = Annotated[tuple[Count, ...], must_be("a list of widths, such as [128,64]")]


class Section(BaseModel):
    """A part of a config. It remembers which keys were given: a baseline has few of them."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True)

    @classmethod
    def parse(cls, flat: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(nest(flat))
        except ValidationError as error:
            raise _explained(error.errors()[0], cls) from None

    @classmethod
    @cache
    def names(cls, role: Role | None = None) -> tuple[str, ...]:
        """The declared keys, or those with a role. A section that has the role stands for all its keys."""
        found: list[str] = []
        for name, (key, own) in _declared(cls).items():
            section = cls.model_fields[name].default
            if isinstance(section, Section) and not (role and role in own):
                found += [f"{key}.{inner}" for inner in section.names(role)]
            elif role is None or role in own:
                found.append(key)
        return tuple(found)

    @property
    def extras(self) -> dict[str, Any]:
        """The keys that are not declared: arguments of a method, a network or a reader."""
        return dict(self.model_extra or {})

    def flat(self) -> Flat:
        """Every key that was given."""
        return {key: value for key, value, _ in self._entries("")}

    def changed(self, changes: Mapping[str, Any]) -> Self:
        return self.parse(self.flat() | dict(changes))

    def _entries(self, prefix: str) -> Iterator[tuple[str, Any, bool]]:
        """Key, value, and whether it enters a trial's id."""
        for name, (key, role) in _declared(type(self)).items():
            value = getattr(self, name)
            if isinstance(value, Section):
                yield from value._entries(f"{prefix}{key}.")
            elif name in self.model_fields_set:
                counts = Role.ALWAYS in role or value != type(self).model_fields[name].default
                yield prefix + key, canonical(value), counts and Role.RUN_ONLY not in role
        for key, value in flatten(self.extras, prefix).items():
            yield key, value, True


@cache
def _declared(section: type[Section]) -> dict[str, tuple[str, Role]]:
    """Each field's key and role."""
    return {
        name: (field.alias or name, next((m for m in field.metadata if isinstance(m, Role)), Role(0)))
        for name, field in section.model_fields.items()
    }


def _explained(error: ErrorDetails, section: type[Section]) -> UserError:
    key = ".".join(part for part in error["loc"] if isinstance(part, str) and not part.startswith("<"))
    given = text(error["input"])
    match error["type"]:
        case "must_be":
            return UserError(f"{key} must be {error['msg']}, not {given}.")
        case "literal_error":
            return unknown(key, given, re.findall(r"'(.*?)'", error["ctx"]["expected"]))
        case "extra_forbidden":
            group = key.rpartition(".")[0]
            return unknown("key", key, [name for name in section.names() if name.startswith(group)])
        case "value_error":
            return UserError(str(error["ctx"]["error"]))
    return UserError(f"{key}: {error['msg']}.")
