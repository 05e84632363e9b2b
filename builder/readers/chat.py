"""Sentence pairs from chats: the request is a prompt around a sentence, and the response translates it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice, takewhile
from typing import NamedTuple

from builder.readers.language_names import NamedLanguages
from builder.readers.side_order import SideOrder, infer_order_from_alphabets
from builder.readers.tables import SAMPLE_ROWS, Table
from builder.support.errors import BuilderError
from builder.text.tokenization import Pair

# Replaces a language's name, so that the prompts for both directions are equal.
_LANGUAGE_PLACEHOLDER = "\0"
# Within the text that all requests share, the prompt is whole lines, else up to a colon, else whole words.
_PROMPT_PREFIX = re.compile(rf'(?:.*\n(?:{_LANGUAGE_PLACEHOLDER}: )?|.*?: |.* |)[«“"]?', re.DOTALL)
_PROMPT_SUFFIX = re.compile(rf'[»”"]?(?:\n.*| .*{_LANGUAGE_PLACEHOLDER}.*)?\Z', re.DOTALL)


class _Exchange(NamedTuple):
    line_number: int
    request: str
    response: str


class _Translation(NamedTuple):
    # The languages that the prompt names, in order. They identify the translation direction.
    language_names: tuple[str, ...]
    # The sentence in the request, then the response.
    texts: Pair


def is_chat(table: Table) -> bool:
    return "messages.1.content" in (table.header or ())


def read_chat_pairs(table: Table, languages: NamedLanguages) -> Iterator[Pair]:
    """Yield (source, target) pairs, with the prompt removed. All requests must share one prompt template."""
    exchanges = _read_exchanges(table)
    sample = list(islice(exchanges, SAMPLE_ROWS))
    template = _infer_prompt_template([exchange.request for exchange in sample], languages)
    texts_by_direction = defaultdict(list)
    for exchange in sample:
        language_names, texts = _parse_exchange(exchange, template, table.label)
        texts_by_direction[language_names].append(texts)
    order_by_direction = {
        direction: infer_order_from_alphabets(pairs, languages)
        for direction, pairs in texts_by_direction.items()
    }
    previous_texts = None
    for exchange in chain(sample, exchanges):
        language_names, texts = _parse_exchange(exchange, template, table.label)
        swapped_texts = (texts[1], texts[0])
        # Training data often repeats each pair in the other direction.
        if swapped_texts != previous_texts:
            order = (
                order_by_direction.get(language_names)
                or infer_order_from_alphabets([texts], languages)
                or _infer_order_from_prompt(language_names, languages)
            )
            yield texts if order is SideOrder.SOURCE_FIRST else swapped_texts
        previous_texts = texts


def _read_exchanges(table: Table) -> Iterator[_Exchange]:
    for line_number, cells in table.rows:
        row = dict(zip(table.header or (), cells, strict=False))
        content_by_role = {
            role: row.get(key.replace("role", "content"), "")
            for key, role in row.items()
            if key.endswith(".role")
        }
        yield _Exchange(line_number, content_by_role.get("user", ""), content_by_role.get("assistant", ""))


def _parse_exchange(exchange: _Exchange, template: re.Pattern[str], table_label: str) -> _Translation:
    match = template.fullmatch(exchange.request)
    if not match:
        raise BuilderError(
            f"{table_label}, line {exchange.line_number:,}, has another instruction than earlier lines. "
            "Put each instruction in its own file."
        )
    language_names = tuple(group for group in match.groups() if group != match["text"])
    return _Translation(language_names, (match["text"], exchange.response))


def _infer_order_from_prompt(language_names: Sequence[str], languages: NamedLanguages) -> SideOrder:
    """Assume that a prompt with two languages names the language of its sentence first."""
    if len(language_names) == 2 and language_names[0].lower() in languages[1].names:
        return SideOrder.TARGET_FIRST
    return SideOrder.SOURCE_FIRST


def _infer_prompt_template(requests: Sequence[str], languages: NamedLanguages) -> re.Pattern[str]:
    """Return a regex for the requests, with the group `text` and one group for each language name."""
    name_pattern = "|".join(re.escape(language.profile.name) for language in languages)
    masked_requests = [re.sub(name_pattern, _LANGUAGE_PLACEHOLDER, request) for request in requests]
    prefix = _PROMPT_PREFIX.findall(_find_common_prefix(masked_requests))[0]
    remainders = [request[len(prefix) :] for request in masked_requests]
    suffix = _PROMPT_SUFFIX.findall(_find_common_suffix(remainders))[0]
    if not prefix.endswith(tuple('«“"')):
        suffix = suffix.lstrip('»”"')

    def convert_to_regex(masked_text: str) -> str:
        return f"({name_pattern})".join(map(re.escape, masked_text.split(_LANGUAGE_PLACEHOLDER)))

    return re.compile(f"{convert_to_regex(prefix)}(?P<text>.*){convert_to_regex(suffix)}", re.DOTALL)


def _find_common_prefix(texts: Sequence[str]) -> str:
    equal_columns = takewhile(lambda characters: len(set(characters)) == 1, zip(*texts, strict=False))
    return "".join(characters[0] for characters in equal_columns)


def _find_common_suffix(texts: Sequence[str]) -> str:
    return _find_common_prefix([text[::-1] for text in texts])[::-1]
