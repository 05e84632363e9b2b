"""From the lines of a user's document to its sentences."""

from collections.abc import Sequence

from builder.languages import Profile
from builder.text.document import Document
from builder.text.paragraphs import rebuild_paragraphs
from builder.text.repairs import TextRepairer, remove_footnote_marks
from builder.text.sentence_splitter import SentenceSplitter, ends_sentence
from builder.text.sentinels import BREAK
from builder.text.tokenization import WORD
from builder.text.word_list import WordList, load_word_list


class DocumentSegmenter(TextRepairer):
    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        self._splitter = SentenceSplitter(profile.prose, profile.alphabet)

    def split_sentences(self, paragraph: str) -> list[str]:
        text = self.repair_text(paragraph)
        return self._splitter.split(self._splitter.insert_missing_spaces(text))[0] if text else []

    def segment_lines(self, lines: Sequence[str]) -> Document:
        bundled_words = load_word_list(self._language_code)
        # A footnote mark would hide the end of a sentence.
        paragraphs = rebuild_paragraphs(list(map(remove_footnote_marks, lines)), bundled_words)
        word_lists = [WordList(WORD.findall(" ".join(paragraphs))), bundled_words]
        sentences: list[str] = []
        continues_previous = []
        for paragraph in paragraphs:
            may_continue = len(sentences) > 1 and not paragraph.startswith(BREAK)
            for index, sentence in enumerate(self.split_sentences(paragraph)):
                continues_previous.append(
                    index > 0 or (may_continue and _may_be_one_sentence(sentences[-1], sentence, word_lists))
                )
                sentences.append(sentence)
        return Document(sentences, continues_previous, is_contiguous=True)


def _may_be_one_sentence(text: str, next_text: str, word_lists: Sequence[WordList]) -> bool:
    """After a colon, or before a name or a number, only the translation can show whether a break is real."""
    first_word = WORD.search(next_text)
    if ends_sentence(text) or not first_word:
        return False
    if text.endswith(":") or first_word[0][0].isdigit() or not next_text[0].isalpha():
        return True
    return not (first_word[0].istitle() and any(words.is_common_word(first_word[0]) for words in word_lists))
