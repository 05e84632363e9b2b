"""Validation of the Python API's arguments, before a command does any work."""

import functools
import inspect
import math
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import Any, ParamSpec, SupportsFloat, TypeVar

import numpy as np
import typeguard

from builder.support.errors import BuilderError
from builder.support.filesystem import StrPath

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Paths = StrPath | Sequence[StrPath]
# As {"faithfulness": 0.9}, ["faithfulness=0.9"] or "faithfulness=0.9".
Thresholds = Mapping[str, SupportsFloat | str] | Sequence[str]

# These are written into files.
_UTF8_PARAMETERS = {"licence", "credit", "prompt", "separator"}
_MODULE_PREFIX = re.compile(r"\b(?:collections\.abc|typing|os)\.|<class '|'>")


def validate_arguments(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Check each argument against its annotation. The BuilderError names the parameter and the value."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call_with_valid_arguments(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        bound = signature.bind(*args, **kwargs)
        for name, value in bound.arguments.items():
            bound.arguments[name] = _validate_argument(name, value, signature.parameters[name].annotation)
        return function(*bound.args, **bound.kwargs)

    return call_with_valid_arguments


def to_paths(paths: Paths) -> list[Path]:
    if isinstance(paths, str | os.PathLike):
        paths = [paths]
    if "" in paths:
        # Path("") is the working directory.
        raise BuilderError(f"A path must not be empty, got {list(paths)!r:.200}.")
    return [Path(path) for path in paths]


def parse_thresholds(thresholds: Thresholds) -> dict[str, float]:
    """Return the threshold of each score. Of two for one score, the higher applies."""
    if isinstance(thresholds, Mapping):
        thresholds = [f"{score}={value}" for score, value in thresholds.items()]
    elif isinstance(thresholds, str):
        thresholds = [thresholds]
    return dict(sorted(map(_parse_threshold, thresholds)))


def _parse_threshold(text: str) -> tuple[str, float]:
    score, _, value = text.partition("=")
    try:
        threshold = float(value)
    except ValueError:
        threshold = math.nan
    if not math.isfinite(threshold):
        raise BuilderError(f"min must be SCORE=VALUE, as in --min faithfulness=0.9, got {text!r}.")
    return score.strip(), threshold


def _validate_argument(name: str, value: object, annotation: Any) -> object:
    if isinstance(value, np.generic):
        value = value.item()
    elif isinstance(value, Iterator | Set):
        value = list(value)
    try:
        typeguard.check_type(
            value, annotation, collection_check_strategy=typeguard.CollectionCheckStrategy.ALL_ITEMS
        )
    except typeguard.TypeCheckError:
        expected = _MODULE_PREFIX.sub("", str(annotation))
        raise BuilderError(f"{name} must be of type {expected}, got {value!r:.200}.") from None
    if name == "exclude" and not value:
        # A glob that matches nothing would otherwise leave the test sets in the corpus.
        raise BuilderError(f"exclude must name at least one test set, got {value!r}. Correct it or omit it.")
    if isinstance(value, str | os.PathLike) and "\0" in str(value):
        raise BuilderError(f"{name} must not contain NUL, got {value!r:.200}.")
    if name in _UTF8_PARAMETERS and not _is_utf8(value):
        raise BuilderError(f"{name} must be valid UTF-8, got {value!r:.200}.")
    return value


def _is_utf8(value: object) -> bool:
    texts = [*value.keys(), *value.values()] if isinstance(value, Mapping) else [str(value)]
    return not any(re.search("[\ud800-\udfff]", text) for text in texts)
