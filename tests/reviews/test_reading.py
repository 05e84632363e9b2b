import pyarrow.parquet as pq
import pytest

from builder import BuilderError
from builder.reviews.reading import create_reviews_table, read_reviews
from builder.reviews.review import compute_pair_checksum

CODES = ("ba", "ru")
CHECKSUM = compute_pair_checksum(("Күл ҙур.", "Озеро мало."))


@pytest.fixture
def read_review_texts(tmp_path):
    def read_files(*texts, encoding="utf-8"):
        paths = [tmp_path / str(number) / "Айгөл.csv" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(text.encode(encoding))
        return read_reviews(paths, CODES)

    return read_files


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ('id,verdict,ba,ru\npa1,minor,"Күл, ҙур.",\npb2,wrong,,\n', "utf-8"),
        ("ID;Verdict;BA;RU\r\nPA1;Minor ;Күл,\xa0 ҙур.;\r\n;;;\r\npb2;WRONG;;\r\npc3;;;\r\n", "utf-8-sig"),
        ('verdict\tid\tba\r\nminor\tpa1\t"Күл,\nҙур."\r\nwrong\tpb2\t\r\n', "utf-16"),
        ('Reviews\n\nid,verdict,ba\npa1,good\npa1,minor,"Күл, ҙур."\nid,verdict,ba\npb2,wrong\n', "utf-8"),
    ],
)
def test_delimiters_encodings_and_repeated_headers_are_accepted(read_review_texts, text, encoding):
    assert [review[:4] for review in read_review_texts(text, encoding=encoding)] == [
        ("pa1", "minor", "Күл, ҙур.", ""),
        ("pb2", "wrong", "", ""),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,verdict\npa1,fine\n", "pair pa1: its verdict is 'fine'. Write one of good, minor, wrong"),
        ("id,verdict,ru\npa1,,Озеро.\n", "pair pa1: its verdict is ''"),
        ("id,verdict\n,good\n", "fill in its id"),
        ("id,verdict,ba,ru\npa1,minor,Күл, ҙур.,Озеро.\n", "line 2"),
        ("id,mark\npa1,good\n", "has the columns id, mark"),
        ("id,verdict\n", "holds no verdicts"),
        ("pa1,good\n", "holds no verdicts"),
        ("id,verdict,position\npa1,good,01.02.2026\n", "its position is '01.02.2026'"),
        (
            f"id,verdict,ba_shown,ru_shown,checksum\npa1,minor,К?л ?ур.,Озеро мало.,{CHECKSUM}\n",
            "letters were lost",
        ),
        (f"id,verdict,ba_shown,ru_shown,checksum\npa1,minor,Күл ҙур.,Озеро.,{CHECKSUM}\n", "go in ba and ru"),
    ],
)
def test_invalid_file_error_names_file_and_cause(read_review_texts, text, message):
    with pytest.raises(BuilderError, match=f"Айгөл.csv.*{message}"):
        read_review_texts(text)


def test_ignored_column_is_logged(read_review_texts, capsys):
    read_review_texts("id,verdict,ru_fixed,empty\npa1,minor,Озеро.,\n")
    assert "ignored ru_fixed. Corrections go in ba and ru." in capsys.readouterr().err


def test_each_file_is_a_reviewer_unless_it_names_one(read_review_texts):
    assert len({review.reviewer for review in read_review_texts(*["id,verdict\npa1,good\n"] * 3)}) == 3
    assert len(read_review_texts(*["id,verdict,reviewer\npa1,good,Салауат\n"] * 3)) == 1


def test_a_later_save_replaces_verdicts_and_can_withdraw_a_name(read_review_texts):
    header = "id,verdict,reviewer,Public name,saved\n"
    saves = f"{header}pa1,good,x,Айгөл,1\npb2,good,x,Айгөл,1\n", f"{header}pa1,wrong,x,,2.0\n"
    assert read_review_texts(saves[0])[0].public_name == "Айгөл"
    for order in saves, saves[::-1]:
        assert [(review.verdict, review.public_name) for review in read_review_texts(*order)] == [
            ("wrong", ""),
            ("good", ""),
        ]


def test_stored_table_round_trips_and_contains_only_public_names(read_review_texts, tmp_path):
    reviews = read_review_texts(
        "id,verdict,ru\npa1,minor,''=1\n",
        f"id,verdict,reviewer,checksum,sample,position,saved\npa1,good,Салауат,{CHECKSUM},doubtful/ab/0,7,2\n",
        "id,verdict,public_name\npb2,good,Зөһрә\n",
    )
    table = create_reviews_table(reviews, CODES)
    stored = tmp_path / "reviews.parquet"
    assert [name for name in ("Айгөл", "Салауат", "Зөһрә") if name in str(table.to_pylist())] == ["Зөһрә"]
    pq.write_table(table, stored)
    assert read_reviews([stored], CODES) == reviews
    assert read_reviews([stored, *sorted(tmp_path.glob("*/*.csv"))], CODES) == reviews


def test_later_file_of_older_page_withdraws_omitted_verdicts(read_review_texts, tmp_path):
    header = "id,verdict,reviewer,sample,saved\n"
    first = f"{header}pa1,good,x,doubtful/ab/0,1\npb2,wrong,x,doubtful/ab/0,1\npc3,good,x,doubtful/cd/0,1\n"
    reviews = read_review_texts(first, f"{header}pa1,good,x,doubtful/ab/0,2\n")
    assert [review.verdict for review in reviews] == ["good", "skipped", "good"]
    pq.write_table(create_reviews_table(reviews, CODES), tmp_path / "reviews.parquet")
    assert read_reviews([tmp_path / "reviews.parquet", tmp_path / "0/Айгөл.csv"], CODES) == reviews
