"""Builds of small wikis, and their rows."""

import pyarrow.parquet as pq

import builder
from testbed.wikis import Page, write_wikis


def read_release_rows(release, name):
    """Return the rows of a config, or of a parquet file such as "rejected"."""
    file = release / name / "data.parquet" if (release / name).is_dir() else release / f"{name}.parquet"
    return pq.read_table(file).to_pylist()


def write_articles(directory, articles, **options):
    """`articles` holds (Bashkir title, Russian title, Bashkir wikitext, Russian wikitext)."""
    return write_wikis(
        directory,
        [
            (Page(ba_title, ba_text), Page(ru_title, ru_text))
            for ba_title, ru_title, ba_text, ru_text in articles
        ],
        **options,
    )


def write_recipe(directory, text=""):
    """Write a ba-ru recipe that reads `directory`/dumps, with `text` appended."""
    path = directory / "mine.toml"
    path.write_text(f"source = 'ba'\ntarget = 'ru'\ndumps = 'dumps'\nlaser = false\n{text}", encoding="utf-8")
    return path


def build_articles(directory, articles, work, recipe=""):
    write_articles(directory / "dumps", articles)
    return builder.build(
        write_recipe(directory, recipe), out=directory / "release", work=work, workers=1
    ).folder
