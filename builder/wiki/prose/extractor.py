"""The pipeline from wikitext to sentences."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from builder.languages import Profile
from builder.text.characters import HomoglyphNormalizer, clean_characters
from builder.text.sentence_splitter import CLOSING_PUNCTUATION, TERMINATORS, SentenceSplitter
from builder.wiki.article import Section, Sentence
from builder.wiki.prose.limits import (
    MAX_PAGE_BYTES,
    MAX_SENTENCE_CHARS,
    MAX_SENTENCE_COUNT,
    LimitExceededError,
)
from builder.wiki.prose.markup.extensions import strip_extensions
from builder.wiki.prose.markup.html import decode_entities, strip_tags
from builder.wiki.prose.markup.links import HiddenLinkFilter, replace_links_with_labels
from builder.wiki.prose.markup.paragraphs import iter_paragraphs
from builder.wiki.prose.markup.sections import EndSectionFilter
from builder.wiki.prose.markup.styles import strip_behavior_switches, strip_bold_headings, strip_styles
from builder.wiki.prose.markup.tables import strip_tables
from builder.wiki.prose.residue import mark_residual_markup, repair_deletion_gaps
from builder.wiki.prose.sentinels import HEADING, PLACEHOLDER_DELIMITER, TemplatePlaceholders
from builder.wiki.prose.templates.expansion import TemplateExpander

_FILE_NAMESPACE_ID = 6
_TEMPLATE_NAMESPACE_ID = 10
_CATEGORY_NAMESPACE_ID = 14
_REDIRECT = re.compile(r"\s*#\w+ ?:? ?\[\[[^\]]*\]\] *(?:\n|$)")
_TERMINATOR_SUFFIXES = tuple(TERMINATORS)
# Group 1 is the first word, after any symbols that may start a sentence.
_FIRST_WORD = re.compile(r"""[-–—«„“"'¿¡「『《（(\[<.…+−№$€£§~†#@ ]*(\w+)""")
# The second may be a vowel sign of a South or Southeast Asian script.
_TWO_LETTERS = re.compile(r"[^\W\d_](?:[^\W\d_]|[\u0900-\u109f\u1780-\u17ff])")


class ExtractionResult(NamedTuple):
    sentences: list[Sentence]
    # The number of sentences dropped because of each unrendered template, by lowercase template name.
    lost_to_templates: Counter[str]
    # The limit that the page exceeded: page_size, nesting, sentence_length or sentence_count.
    skip_reason: str | None = None


class SentenceExtractor:
    def __init__(self, profile: Profile, namespaces: Mapping[int, str] = {}) -> None:
        """`namespaces` maps namespace ids to a dump's localized names, which extend the profile's lists."""

        def list_aliases(namespace_id: int, profile_aliases: list[str]) -> list[str]:
            local_name = namespaces.get(namespace_id)
            return [*profile_aliases, local_name] if local_name else profile_aliases

        rules = profile.prose
        self._alphabet = profile.alphabet
        self._end_section_filter = EndSectionFilter(rules.end_sections)
        self._template_expander = TemplateExpander(
            rules, list_aliases(_TEMPLATE_NAMESPACE_ID, rules.template_namespaces)
        )
        self._hidden_link_filter = HiddenLinkFilter(
            list_aliases(_FILE_NAMESPACE_ID, rules.file_namespaces),
            list_aliases(_CATEGORY_NAMESPACE_ID, rules.category_namespaces),
            rules.language_labels,
        )
        self._homoglyph_normalizer = HomoglyphNormalizer(profile.alphabet, rules.lookalikes)
        self._splitter = SentenceSplitter(rules, profile.alphabet)

    def extract_sentences(self, wikitext: str, title: str = "") -> ExtractionResult:
        """Return the page's complete sentences, or no sentences and a `skip_reason` if it exceeds a limit."""
        try:
            _check_page_size(wikitext)
            placeholders = TemplatePlaceholders()
            plain_text = self.render_plain_text(wikitext, title, placeholders)
            return self._collect_complete_sentences(plain_text, placeholders)
        except LimitExceededError as error:
            return ExtractionResult([], Counter(), skip_reason=str(error))

    def render_plain_text(self, wikitext: str, title: str, placeholders: TemplatePlaceholders) -> str:
        """Return the visible text, one paragraph per line, with placeholders for unrenderable content."""
        if _REDIRECT.match(wikitext):
            return ""
        if "\r" in wikitext:
            wikitext = wikitext.replace("\r", "")
        # The first steps remove most of the page. Every step takes linear time.
        text = strip_extensions(f"\n{wikitext}\n")
        text = self._end_section_filter.strip_sections(text)
        text = self._template_expander.expand_templates(text, title, placeholders)
        text = strip_tables(text)
        text = self._hidden_link_filter.strip_links(text)
        text = strip_behavior_switches(text)
        text = strip_bold_headings(text)
        text = strip_styles(text)
        text = replace_links_with_labels(text)
        text = strip_tags(text)
        text = "\n".join(iter_paragraphs(text)) + "\n"
        text = mark_residual_markup(text)
        text = decode_entities(text)
        text = clean_characters(text)
        # Removed markup leaves empty brackets, doubled spaces and stray punctuation.
        text = repair_deletion_gaps(text)
        text = self._homoglyph_normalizer.normalize_words(text)
        return "\n".join([line.strip(" ") for line in text.split("\n")])

    def _collect_complete_sentences(
        self, plain_text: str, placeholders: TemplatePlaceholders
    ) -> ExtractionResult:
        """Split `plain_text`, and keep the sentences with a valid start, a terminator and no placeholder."""
        sentences: list[Sentence] = []
        lost_to_templates = Counter[str]()
        section: Section = "lead"
        plain_text = self._splitter.insert_missing_spaces(plain_text)
        for paragraph in self._splitter.split(plain_text):
            if paragraph[0] == HEADING:
                # The published value of the `section` column for all text after the lead.
                section = "facts"
                continue
            continues_previous = False
            for text in paragraph:
                has_placeholder = PLACEHOLDER_DELIMITER in text
                if len(text) > MAX_SENTENCE_CHARS and not has_placeholder:
                    raise LimitExceededError("sentence_length")
                is_terminated = text.rstrip(CLOSING_PUNCTUATION).endswith(_TERMINATOR_SUFFIXES)
                is_complete = is_terminated and not has_placeholder and self._has_valid_start(text)
                if is_complete:
                    sentences.append(Sentence(text, section, continues_previous))
                elif has_placeholder and is_terminated and _TWO_LETTERS.search(text):
                    lost_to_templates.update(placeholders.find_template_names(text))
                continues_previous = is_complete
            if len(sentences) > MAX_SENTENCE_COUNT:
                raise LimitExceededError("sentence_count")
        return ExtractionResult(sentences, lost_to_templates)

    def _has_valid_start(self, text: str) -> bool:
        """Return whether `text` contains a word and does not start with a lowercase native word."""
        # Fast path: two letters before the final stop prove that the text has a word.
        if text[0].isupper() and text[-3:-1].isalpha():
            return True
        match = _FIRST_WORD.match(text)
        if not match or not _TWO_LETTERS.search(text):
            return False
        first_word = match[1]
        # Names such as iPhone and npm may start a sentence.
        is_foreign = len(first_word) > 1 and self._alphabet != "" and first_word[0] not in self._alphabet
        return first_word[0].title() == first_word[0] or not first_word.islower() or is_foreign


def _check_page_size(wikitext: str) -> None:
    # UTF-8 uses at most 4 bytes per character, so most pages need not be encoded.
    if 4 * len(wikitext) <= MAX_PAGE_BYTES:
        return
    encoded_prefix = wikitext[: MAX_PAGE_BYTES + 1].encode(errors="replace")
    if len(encoded_prefix) > MAX_PAGE_BYTES:
        raise LimitExceededError("page_size")
