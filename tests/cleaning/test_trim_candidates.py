"""The removable segments of a sentence. The text is model-written."""

from random import Random

import pytest

from builder.cleaning.trim_candidates import (
    SegmentFinder,
    SegmentKind,
    TrimmedSentence,
    find_non_final_suffixes,
)
from builder.languages import load_profile
from builder.text.tokenization import WORD


def list_trims(text, code="ru", non_final_suffixes=()):
    finder = SegmentFinder(load_profile(code), set(non_final_suffixes))
    sentence = TrimmedSentence.from_text(text)
    return [sentence.remove_segment(segment).text for segment in finder.find_segments(text)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Мост (длиной 40 м (по проекту)) построен заново.", ["Мост построен заново."]),
        ("Мост построен заново; его открыли весной!", ["Мост построен заново!"]),
        ("Мост построен в 1950 г., позднее расширен.", ["Мост построен в 1950 г."]),
        ("Мост построен в 1950 г. (по проекту).", ["Мост построен в 1950 г."]),
        (
            "Мост построен заново, открыт весной, закрыт зимой.",
            ["Мост построен заново, открыт весной.", "Мост построен заново."],
        ),
        ("Он написал повесть «Степь, горы (и реки)».", []),
        ('Он написал повесть "Степь, горы и реки".', []),
        ("Длина нового моста равна 4,5 км.", []),
        ("Здесь живёт много учител(ей)ниц.", []),
        ("Новый мост Дружбы — самый длинный в городе.", []),
        ("Учёные давно считают, что мост построен римлянами.", []),
        ("Мост известен прежде всего тем, насколько он узок.", []),
        ("Мост, построенный римлянами.", []),
        ("Мост построен в г. Уфе им. Ленина.", []),
        (
            "Мост построен заново, открыт весной. Он очень узок.",
            [
                "Мост построен заново. Он очень узок.",
                "Мост построен заново, открыт весной.",
                "Он очень узок.",
            ],
        ),
    ],
)
def test_removable_segments(text, expected):
    assert list_trims(text) == expected


def test_bashkir_tail_is_not_removed_after_converb():
    assert list_trims("Ул ауыл мәктәбен тамамлағас, ҡалаға киткән.", "ba") == []
    assert list_trims("Ул ауыл мәктәбен тамамлаған, ҡалаға киткән.", "ba") == ["Ул ауыл мәктәбен тамамлаған."]


def test_non_final_suffixes_from_corpus_block_trim():
    text = "Они шли по широкой, ровной дороге."
    suffixes = find_non_final_suffixes([text] * 30)
    assert "кой" in suffixes and "оге" not in suffixes
    assert list_trims(text) and not list_trims(text, non_final_suffixes=suffixes)


def test_random_trims_preserve_words_and_their_indices():
    random = Random(0)
    finder = SegmentFinder(load_profile("ru"), set())
    fragments = (
        [" мост", " Уфа", " 12", " стоит", "ы", " г."] * 3 + [" (", ")"] * 2 + [" —", " «", *',;»"„“[].-']
    )
    trim_count = 0
    for _ in range(8000):
        body = "".join(random.choices(fragments, k=random.randrange(25)))
        text = "Он" + body + random.choice([".", "?", ""])
        words = WORD.findall(text)
        trimmed = TrimmedSentence.from_text(text)
        while segments := finder.find_segments(trimmed.text):
            trimmed = trimmed.remove_segment(random.choice(segments))
            trim_count += 1
            assert WORD.findall(trimmed.text) == [words[index] for index in trimmed.word_indices], text
            assert len(trimmed.word_indices) >= 3, text
            removed_kinds = {segment.kind for segment in trimmed.removed_segments}
            assert trimmed.word_indices[0] == 0 or SegmentKind.SENTENCE in removed_kinds, text
            restored_spans = [trimmed.restore_span(word.span()) for word in WORD.finditer(trimmed.text)]
            assert [text[start:stop] for start, stop in restored_spans] == WORD.findall(trimmed.text), text
            # `in` consumes the iterator, so this checks that the trimmed text is a subsequence.
            characters = iter(text)
            assert all(character in characters for character in trimmed.text), text
    assert trim_count > 500
