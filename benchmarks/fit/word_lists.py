"""Write the bundled word lists, by which a line-end hyphen is told from that of a compound."""

import gzip
from collections import Counter
from pathlib import Path

from builder import languages
from builder.text.word_list import HYPHENATED_WORD
from testbed.translations import read_reference_pairs

# A word that occurs once is often a typo. A compound that occurs once seldom is.
_MIN_WORD_COUNT = 2


def fit_word_lists(_scratch: Path) -> None:
    """Only the news is used, so that the other corpora can measure the result."""
    pairs = read_reference_pairs("news", "ba", "ru")
    directory = Path(languages.__file__).parent / "words"
    directory.mkdir(exist_ok=True)
    for side, code in enumerate(("ba", "ru")):
        spellings = Counter(word for pair in pairs for word in HYPHENATED_WORD.findall(pair[side]))
        counts = Counter(word.lower() for word in spellings.elements())
        alphabet = set(languages.load_profile(code).alphabet + "-")
        # Of two spellings that differ in a hyphen, the more frequent is kept.
        words_by_letters: dict[str, str] = {}
        for word, count in counts.most_common():
            if alphabet.issuperset(word) and (count >= _MIN_WORD_COUNT or "-" in word):
                words_by_letters.setdefault(word.replace("-", ""), word)
        # A word that never occurs in lowercase is stored as a name.
        words = [
            word if word in spellings else word.capitalize() for word in sorted(words_by_letters.values())
        ]
        (directory / f"{code}.txt.gz").write_bytes(gzip.compress("\n".join(words).encode(), mtime=0))
