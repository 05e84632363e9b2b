"""The codes and names by which input files refer to a language."""

import re
from dataclasses import dataclass
from functools import cached_property

import langcodes

from builder.languages import Profile

# A name this long may take a suffix of up to two letters, as in Башҡорт-са.
_MIN_INFLECTED_NAME_LENGTH = 5


@dataclass(frozen=True)
class NamedLanguage:
    """A language profile, with the names that headers, file names and TMX tags may use for it."""

    profile: Profile
    aliases: tuple[str, ...] = ()

    @property
    def code(self) -> str:
        return self.profile.code

    @cached_property
    def names(self) -> list[str]:
        """The lowercase codes, aliases, autonym, and English and Russian names."""
        names = [self.code, self.profile.name, *self.aliases]
        if langcodes.tag_is_valid(self.code) and len(self.code) <= 3:
            language = langcodes.Language.get(self.code)
            names.append(language.to_alpha3())
            names.append(language.language_name("en"))
            names.append(language.language_name("ru"))
            # The autonym may end with its word for "language".
            names.append(language.language_name(self.code).split()[0])
        return list(dict.fromkeys(name.lower() for name in names))

    @cached_property
    def name_pattern(self) -> str:
        """A regex that matches any of `names`."""
        patterns = []
        for name in self.names:
            suffix = r"[^\W\d_]{0,2}" if len(name) >= _MIN_INFLECTED_NAME_LENGTH else ""
            patterns.append(re.escape(name) + suffix)
        return f"(?:{'|'.join(patterns)})"

    def matches_tag(self, tag: str) -> bool:
        """Return whether a tag such as `ba`, `ba-RU` or `bak_Cyrl` denotes this language."""
        subtags = re.split("[-_]", tag.strip().lower())
        return any(spelling in self.names for spelling in ("_".join(subtags), "-".join(subtags), subtags[0]))


# The source language, then the target language.
NamedLanguages = tuple[NamedLanguage, NamedLanguage]
