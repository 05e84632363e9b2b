"""Rendering of the Jinja templates for the cards, the report, the loading script and the attribution."""

import re
from functools import cache, partial
from pathlib import Path
from urllib.parse import quote

import jinja2
import langcodes
import msgspec

from builder.release.corpus import Language

_TEMPLATE_DIRECTORY = Path(__file__).parent / "templates"
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$]|(?<!\w)_|_(?!\w)")
_CODE_SPAN_OR_SPECIAL = re.compile(rf"(?P<code>`[\w -]+`)|{_MARKDOWN_SPECIAL.pattern}")
_BIBTEX_ESCAPES = str.maketrans(
    {
        "\\": r"\textbackslash{}",
        # BibTeX requires balanced braces even if they are escaped with a backslash.
        "{": r"\textbraceleft{}",
        "}": r"\textbraceright{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        **{character: f"\\{character}" for character in "&%$#_"},
    }
)


def render_template(template_name: str, **variables: object) -> str:
    return _get_environment().get_template(f"{template_name}.jinja").render(variables)


def write_text(path: Path, text: str) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding="utf-8", newline="\n")


def format_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=2).decode() + "\n"


def get_language_name(language: Language, locale: str) -> str:
    """Return the language's name in `locale` from CLDR, or else its profile's name."""
    if not langcodes.tag_is_valid(language.code):
        return language.name
    subtags = langcodes.Language.get(language.code, normalize=False)
    return subtags.display_name(locale) if subtags.has_name_data() else language.name


def _escape_markdown(text: object) -> str:
    """Escape `text` for a Markdown paragraph or table cell, and collapse its whitespace."""
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", " ".join(str(text).split()))


def _escape_description(text: str) -> str:
    """Like `_escape_markdown`, but keep the code spans that hold an identifier or a command."""
    return _CODE_SPAN_OR_SPECIAL.sub(lambda match: match["code"] or f"\\{match[0]}", " ".join(text.split()))


def _escape_bibtex(text: str) -> str:
    """Escape `text` for a BibTeX field, and collapse its whitespace."""
    return " ".join(text.split()).translate(_BIBTEX_ESCAPES)


def _pluralize(count: int, noun: str) -> str:
    suffix = "" if count == 1 else "s"
    return f"{count:,} {noun}{suffix}"


@cache
def _get_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATE_DIRECTORY),
        # Without this cache, template compilation is a large share of a small rebuild's time.
        bytecode_cache=jinja2.FileSystemBytecodeCache(),
        autoescape=jinja2.select_autoescape(["html.jinja"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "md": _escape_markdown,
        "md_description": _escape_description,
        "bibtex": _escape_bibtex,
        "url": partial(quote, safe="%/:?#[]@!$&'()*+,;=~"),
        "wiki_url": lambda code: f"https://{code.replace('_', '-')}.wikipedia.org",
        "language_name": get_language_name,
        "pluralize": _pluralize,
        "number": "{:,}".format,
        "percent": "{:.1%}".format,
        "interval": lambda estimate: f"{100 * estimate.low:.1f}–{estimate.high:.1%}",
        "score": "{:.3f}".format,
        "json": lambda value: format_json(value).rstrip(),
    }
    return environment
