"""The kinds of value in a study file, and the slips of typing that each forgives."""

import re
import unicodedata
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

_NAMED_KEYS = ("space", "enter", "arrowleft", "arrowright", "arrowup", "arrowdown")


def _as_word(value: object) -> object:
    """Let a class or a key be typed as a bare number."""
    if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e15:
        return str(value).removesuffix(".0")
    return " ".join(value.split()) if isinstance(value, str) else value


def folded(value: object) -> object:
    return value.strip().casefold() if isinstance(value, str) else value


def as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _check_key(key: str) -> str:
    if len(key) != 1 and key.lower() not in _NAMED_KEYS:
        raise ValueError(f"a key is one character, or one of {', '.join(_NAMED_KEYS)}")
    return key.lower()


def check_unique(values: list[Any]) -> list[Any]:
    if len({folded(value) for value in values}) < len(values):
        raise ValueError("an entry is repeated")
    return values


def check_names(sections: list[Any]) -> list[Any]:
    check_unique([section.name for section in sections])
    return sections


def _check_column(name: str) -> str:
    if not re.fullmatch(r"[\w-]+", name):
        raise ValueError("a name holds only letters, digits, _ and -")
    return name


def check_one_line(text: str) -> str:
    """Refuse control characters. Joiners are no such thing: Persian names and emoji need them."""
    if any(unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") for letter in text):
        raise ValueError("give one line of text, without control characters")
    return text


def check_address(address: str) -> str:
    if address and not address.lower().startswith(("https://", "http://")):
        raise ValueError("an address starts with https://")
    try:
        urlsplit(address)
    except ValueError:
        raise ValueError("this is no web address") from None
    return address


Word = Annotated[str, BeforeValidator(_as_word), Field(max_length=200)]
Name = Annotated[Word, Field(min_length=1)]
Key = Annotated[Word, AfterValidator(_check_key)]
Column = Annotated[Name, BeforeValidator(folded), AfterValidator(_check_column)]
Choices = Annotated[list[Name], Field(max_length=200), AfterValidator(check_unique)]
Prose = Annotated[str, AfterValidator(str.strip)]
Milliseconds = Annotated[float, Field(ge=0, le=600_000)]
Durations = Annotated[
    list[Milliseconds],
    BeforeValidator(as_list),
    Field(min_length=1, max_length=50),
    AfterValidator(check_unique),
]
