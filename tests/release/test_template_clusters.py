import pyarrow as pa
import pytest

from builder.cleaning.masking import NAME_MASK, NUMBER_MASK
from builder.release.grouping.template_clusters import summarize_clusters
from testbed.releases import create_pair, create_random_pairs


def summarize_rows(*pairs):
    return summarize_clusters(pa.Table.from_pylist(list(pairs)))


def is_same_cluster(first, second):
    return bool(summarize_rows(create_pair("А", first, "Текст."), create_pair("Б", second, "Текст.")).largest)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Күлдә 3 утрау бар.", "Күлдә 12 500 утрау бар."),
        ("Тәрәнлеге 3,5 метр.", "Тәрәнлеге 14 метр."),
        ("Ул 1990-сы йылда асыла.", "Ул 2006-нсы йылда асыла."),
        ("Ҡандракүл — ҙур күл.", "Оло Асылыкүл — ҙур күл."),
        ("Уны М. Ф. Ғәлиев тикшергән.", "Уны Петров-Водкин тикшергән."),
        ("Ул XIX быуатта ҡоро булған.", "Ул XX быуатта ҡоро булған."),
    ],
)
def test_names_and_numbers_do_not_split_a_cluster(first, second):
    assert is_same_cluster(first, second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Уның оҙонлоғо 12 км.", "Уның киңлеге 12 км."),
        ("Күлдә 3 утрау бар.", "Күлдә 3 утрау булған."),
        ("Ул 3 тапҡыр килә.", "Ул Өфө тапҡыр килә."),
    ],
)
def test_other_words_split_a_cluster(first, second):
    assert not is_same_cluster(first, second)


def test_cluster_requires_equal_templates_on_both_sides():
    assert not summarize_rows(
        create_pair("А", "Бында 1 күл.", "Здесь 1 озеро."), create_pair("Б", "Бында 2 күл.", "Здесь 2 пруда.")
    ).largest


@pytest.mark.parametrize(("stub_count", "large_count", "pairs_in_large"), [(9, 0, 0), (10, 1, 10)])
def test_cluster_is_large_from_ten_pairs(stub_count, large_count, pairs_in_large):
    summary = summarize_rows(*create_random_pairs(stub_count=stub_count))
    [cluster] = summary.largest
    assert (summary.large_count, summary.pairs_in_large, cluster.size) == (
        large_count,
        pairs_in_large,
        stub_count,
    )
    assert cluster.templates == [
        f"{NAME_MASK} күленең тәрәнлеге {NUMBER_MASK} метрға етә.",
        f"Глубина озера {NAME_MASK} достигает {NUMBER_MASK} метров.",
    ]
