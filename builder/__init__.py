"""Builds parallel corpora from Wikipedia dumps and from existing bitext."""

from importlib import import_module
from typing import TYPE_CHECKING

from builder.support.errors import BuilderError

if TYPE_CHECKING:
    from builder.pipelines.align import align as align
    from builder.pipelines.build import build as build
    from builder.pipelines.diff import diff as diff
    from builder.pipelines.export import export as export
    from builder.pipelines.filter import filter_bitext as filter_bitext
    from builder.pipelines.judge import judge as judge
    from builder.pipelines.publish import publish as publish
    from builder.pipelines.review import review as review
    from builder.pipelines.sentences import sentences as sentences

__version__ = "0.4.0"

# Each function's module in `pipelines`. It is imported on first use, to keep `import builder` fast.
_PIPELINE_MODULES = {
    "align": "align",
    "build": "build",
    "diff": "diff",
    "export": "export",
    "filter_bitext": "filter",
    "judge": "judge",
    "publish": "publish",
    "review": "review",
    "sentences": "sentences",
}
__all__ = ["BuilderError"]
__all__ += _PIPELINE_MODULES


def __getattr__(name: str) -> object:
    if name not in _PIPELINE_MODULES:
        raise AttributeError(f"module 'builder' has no attribute {name!r}")
    module = import_module(f"builder.pipelines.{_PIPELINE_MODULES[name]}")
    return getattr(module, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
