"""The review page: one HTML file that embeds the pairs, script, style sheet and interface strings."""

import html
import json
import re
from collections.abc import Collection
from string import Template

import langcodes

from builder.release.corpus import Language
from builder.release.review.interface import load_interface_strings, read_asset
from builder.release.review.sampling import ReviewSample
from builder.release.stored import Row
from builder.reviews.review import compute_pair_checksum
from builder.reviews.templates import find_slot_spans
from builder.text.tokenization import WORD, Pair, Span

# Distinguishes a generated page, which may be overwritten, from a user's file.
GENERATOR_META_TAG = '<meta name="generator" content="python -m builder review">'
_SIDES = ("source", "target")


def render_review_page(sample: ReviewSample) -> str:
    strings_by_locale = load_interface_strings()
    data = {
        "corpus": sample.manifest.name,
        "modelWritten": sample.manifest.sample,
        "purpose": sample.purpose,
        "sample": sample.name,
        "interface": strings_by_locale,
        "languages": _serialize_languages(sample, strings_by_locale),
        "pairs": [_serialize_pair(row, sample) for row in sample.rows],
    }
    return Template(read_asset("page.html")).substitute(
        generator=GENERATOR_META_TAG,
        style=read_asset("page.css"),
        script="\n".join(map(read_asset, ("storage.js", "state.js", "page.js"))),
        no_script=html.escape(" ".join(strings["no_script"] for strings in strings_by_locale.values())),
        # Escaping "<" stops corpus text from closing the script element.
        data=json.dumps(data, ensure_ascii=False).replace("<", r"\u003c"),
    )


def _serialize_languages(sample: ReviewSample, locales: Collection[str]) -> list[Row]:
    alphabets = [profile.alphabet for profile in sample.profiles]
    return [
        {
            "code": language.code,
            "names": {locale: _get_display_name(language, locale) for locale in locales},
            # The letters that a keyboard for the other language lacks.
            "letters": [letter for letter in alphabets[index] if letter not in alphabets[1 - index]],
        }
        for index, language in enumerate(sample.manifest.languages)
    ]


def _serialize_pair(row: Row, sample: ReviewSample) -> Row:
    """Return the record of a pair or template. An audit gets no scores or marks, which could bias it."""
    pair = {
        "id": row["id"],
        "checksum": compute_pair_checksum((row["source"], row["target"])),
        "sides": [_serialize_side(row, side_index, sample) for side_index in range(len(_SIDES))],
    }
    if sample.purpose != "random":
        pair |= {key: row[key] for key in ("faithfulness", "size", "kept") if row.get(key) is not None}
    if sample.purpose == "rejected":
        pair["rule"] = row["rule"]
    if sample.purpose == "templates":
        pair["examples"] = _serialize_examples(row["template"], row["examples"])
    return pair


def _serialize_side(row: Row, side_index: int, sample: ReviewSample) -> Row:
    side = _SIDES[side_index]
    record = {
        "text": row[side],
        "title": row.get(f"{side}_title") or row.get("document") or row.get("corpus"),
        "before": row.get(f"{side}_before"),
        "after": row.get(f"{side}_after"),
    }
    if sample.purpose != "random":
        record["marks"] = row.get(
            f"{side}_marks", _find_quoted_spans(row[side], row.get("cause"), side_index)
        )
    revision_id = row.get(f"{side}_revision_id")
    if revision_id is not None and not sample.manifest.sample:
        code = sample.manifest.codes[side_index]
        record["link"] = f"https://{code}.wikipedia.org/w/index.php?oldid={revision_id}"
    return record


def _serialize_examples(template: Pair, examples: list[Pair]) -> list[list[Row]]:
    """Mark the words that vary. A name that all examples share is part of what the reviewer judges."""
    records: list[list[Row]] = [[] for _ in examples]
    for side_index, side_template in enumerate(template):
        texts = [example[side_index] for example in examples]
        shared_words = set.intersection(*(set(WORD.findall(text)) for text in texts))
        for record, text in zip(records, texts, strict=True):
            words = [
                word for span in find_slot_spans(side_template, text) for word in WORD.finditer(text, *span)
            ]
            record.append(
                {"text": text, "marks": [word.span() for word in words if word[0] not in shared_words]}
            )
    return records


def _find_quoted_spans(text: str, cause: str | None, side_index: int) -> list[Span]:
    """Locate the words that a cause such as "50, уң / 500" quotes, for a release that stores no marks."""
    quotes = (cause or "").split(" / ")
    if len(quotes) != len(_SIDES):
        return []
    matches = [
        re.search(rf"(?<!\w){re.escape(quote)}(?!\w)", text) for quote in quotes[side_index].split(", ")
    ]
    return [match.span() for match in matches if match]


def _get_display_name(language: Language, locale: str) -> str:
    if not langcodes.tag_is_valid(language.code):
        return language.name
    return langcodes.Language.get(language.code).display_name(locale)
