"""Values that every database and output format can hold, made from whatever a record had."""

import math
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticSerializationError, to_jsonable_python

from filter_service.errors import InputError

Model = TypeVar("Model", bound=BaseModel)

MAX_NESTING = 64
TOO_DEEP = f"lists and objects are nested more than {MAX_NESTING} deep"

_KINDS = {
    dict: "an object",
    list: "a list",
    str: "text",
    bool: "true or false",
    int: "a number",
    float: "a number",
    type(None): "null",
}


def kind(value: object) -> str:
    """Name a value's type for an error message."""
    return _KINDS.get(type(value), type(value).__name__)


def clean(text: str) -> str:
    """Replace NUL, which PostgreSQL refuses, and lone surrogates, which UTF-8 cannot hold."""
    if "\0" in text:
        text = text.replace("\0", " ")
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def as_text(name: str, value: object) -> str:
    """Coerce the field `name` to text. A number becomes its digits, and 7.0 becomes "7"."""
    if isinstance(value, str):
        return clean(value)
    value = plain(value)
    if isinstance(value, float):
        if abs(value) >= 2**53:  # its last digits are already lost: two ids could become one
            raise InputError(f"{name}: the number is too long to read exactly; put it in quotes")
        return str(value).removesuffix(".0")
    if isinstance(value, bool | list | dict):
        raise InputError(f"{name}: expected text, found {kind(value)}")
    return "" if value is None else str(value)


def plain(value: object, depth: int = 0) -> Any:
    """Convert a value to what a JSON round trip would give, so that storing it changes nothing."""
    if isinstance(value, str):
        return clean(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return value if -(2**63) <= value < 2**64 else str(value)
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if depth > MAX_NESTING:
        raise InputError(TOO_DEEP)
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, Mapping):
        return {clean(str(key)): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return plain(sorted(value, key=str), depth)
    try:
        # NumPy's numbers and arrays have `tolist`; pydantic knows dates, paths, URLs and more.
        simpler = value.tolist() if hasattr(value, "tolist") else to_jsonable_python(value)
    except (PydanticSerializationError, UnicodeDecodeError):
        raise InputError(f"a value of type {kind(value)} cannot be stored as JSON") from None
    return plain(simpler, depth + 1)


def validated(model: type[Model], fields: object) -> Model:
    """As `model_validate`, but a refusal is an InputError."""
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise InputError(causes(error)) from None


def causes(error: ValidationError) -> str:
    """What pydantic refused, in one line, and without the values: a setting may be a secret."""
    found = []
    for problem in error.errors(include_url=False, include_input=False):
        cause = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
        if problem["type"] == "extra_forbidden":
            cause = "unknown name"
        place = ".".join(map(str, problem["loc"]))
        found.append(f"{place}: {cause}" if place else cause)
    return "; ".join(found)
