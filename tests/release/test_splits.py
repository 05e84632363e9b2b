from collections import Counter
from random import Random

import pyarrow as pa
import pytest

from builder.release.grouping.held_out import SPLITS, HeldOutSize
from builder.release.grouping.splits import assign_splits
from testbed.releases import create_pair, create_random_pairs

OVERLAPPING_TEXTS = [
    ("Родился в Уфе.", "Родился в Уфе. Окончил там школу."),
    ("Женат. Растит двух дочерей.", "Увлекается шахматами. Женат."),
    ("Его учил А. С. Петров в 1950 г. Затем он уехал.", "Шла война. Его учил А. С. Петров в 1950 г."),
    ("Там растёт ёлка.", "ТАМ РАСТЕТ ЕЛКА"),
    ("Глубина озера Асликуль достигает 8 метров.", "Глубина озера Белое достигает 12,5 метров."),
    ("Глубина озера Асликуль достигает 8 метров.", "Глубина озера Белое достигает 9 метров. Вода пресная."),
    ("Река течёт по степи.", "Река (в верховьях — ручей) течёт по степи."),
    ("Река течёт по степи.", "Река течёт по степи, где летом мелеет."),
    ("Река течёт по степи (на юг).", "Исток не найден. Река течёт по степи — сухой и ровной."),
]
INDEPENDENT_TEXTS = [
    ("Кроме того, там есть школа.", "Кроме того, дорога плоха."),
    ("Поэму написал А. С. Пушкин.", "В ссылке там жил А. С. Пушкин."),
    ("Он долго жил в г. Москва.", "Завод вывезли из г. Москва."),
]


def assign_splits_by_title(pairs, previous=None):
    previous_splits = [previous.get(row["source_title"]) for row in pairs] if previous else ()
    assigned = assign_splits([pa.Table.from_pylist(pairs)], previous_splits).to_pylist()
    by_title = set(zip((row["source_title"] for row in pairs), assigned, strict=True))
    assert len(by_title) == len(dict(by_title))
    return dict(by_title)


@pytest.mark.parametrize("side", ["source", "target"])
@pytest.mark.parametrize(("first", "second"), OVERLAPPING_TEXTS + INDEPENDENT_TEXTS)
def test_only_shared_sentence_or_template_moves_test_article_to_train(first, second, side):
    pairs = create_random_pairs(article_count=2, pairs_per_article=3, stub_count=0)
    pairs[0][side] = first
    pairs[3][side] = second
    assigned = assign_splits_by_title(pairs, {"Мәҡәлә 0": "train", "Мәҡәлә 1": "test"})
    expected = "train" if (first, second) in OVERLAPPING_TEXTS else "test"
    assert assigned == {"Мәҡәлә 0": "train", "Мәҡәлә 1": expected}


def test_large_template_cluster_is_assigned_to_train():
    assigned = assign_splits_by_title(
        create_random_pairs(article_count=300, pairs_per_article=1, stub_count=1000)
    )
    held_out = [title for title, split in assigned.items() if split != "train"]
    assert all(title.startswith("Мәҡәлә") for title in held_out)
    assert 10 < len(held_out) < 40


def test_split_is_independent_of_row_order_and_other_articles():
    pairs = create_random_pairs(article_count=300, pairs_per_article=2)
    before = assign_splits_by_title(pairs)
    updated_pairs = [
        *pairs[20:],
        *(
            create_pair(f"Яңы {index}", row["source"], row["target"])
            for index, row in enumerate(create_random_pairs(seed=1))
        ),
    ]
    Random(0).shuffle(updated_pairs)
    after = assign_splits_by_title(updated_pairs)
    assert set(after.values()) == set(SPLITS)
    shared_titles = before.keys() & after.keys()
    assert len(shared_titles) == 302
    assert all(after[title] == before[title] for title in shared_titles)


def test_small_release_has_cleaned_pairs_in_every_split():
    pairs = [
        row | {"rule": "url" if index > 2 else None}
        for index, row in enumerate(create_random_pairs(article_count=9, pairs_per_article=1, stub_count=0))
    ]
    assigned = assign_splits_by_title(pairs)
    assert {assigned[row["source_title"]] for row in pairs[:3]} == set(SPLITS)


def test_test_size_counts_last_stage_and_changes_splits_only_on_request():
    table = pa.Table.from_pylist(create_random_pairs(article_count=200, pairs_per_article=2))
    is_in_last_stage = table["rule"].is_null().to_numpy()

    def assign_with_size(size, previous_splits=()):
        splits = assign_splits([table], previous_splits, size=size, is_in_last_stage=is_in_last_stage)
        counts = Counter(splits.filter(is_in_last_stage).to_pylist())
        return splits.to_pylist(), (counts["dev"], counts["test"])

    first, sizes = assign_with_size(HeldOutSize(20))
    assert sizes == (20, 20)
    assert assign_with_size(HeldOutSize(20), first)[0] == first
    grown, sizes = assign_with_size(HeldOutSize(40, is_changed=True), first)
    assert sizes == (40, 40)
    assert all(old in ("train", new) for old, new in zip(first, grown, strict=True))


def test_empty_input_returns_empty_array():
    assert len(assign_splits([])) == 0
