"""The spellings that releases and profiles store, which a rename of a Python field must not change.

The expected names are literals, and the actual ones are read from serialized data.
"""

import json
import zlib

import msgspec
import pyarrow.parquet as pq
import pytest
import safetensors.numpy

import builder
from builder.languages import load_profile

MODEL_KEYS = "mean_vectors pairs usual_ratio links columns rows"
PER_LANGUAGE_MODEL_KEYS = "sentences letter_groups pieces static_embedding stems sightings"
REVIEW_COLUMNS = "id verdict ba ru checksum reviewer public_name sample position saved"
# By the path of the JSON object in metadata.json.
METADATA_KEYS = {
    (): "name dump_date license license_url configs format_version kind languages default_config first_voice "
    "sample command update excluded reviews articles folding respelling dump_checksums settings "
    "card models dropped score_percentiles template_families builder_version files",
    ("languages", 0): "code name",
    ("update",): "since added removed kept",
    ("excluded",): "files pairs",
    ("articles",): "links pairs source_sentences target_sentences",
    ("card",): "authors address notes",
    ("template_families",): "large_from large_families cleaned_pairs_in_them",
    ("reviews",): "good minor wrong corrected rejected gone changed reviewers names agreement audits",
    ("reviews", "agreement"): "pairs share alpha",
    ("reviews", "audits", 0): "dump_date population outdated judged skipped precision good",
    ("reviews", "audits", 0, "precision"): "value low high",
}
# By the path of the TOML table in a profile.
PROFILE_KEYS = {
    (): "code name alphabet laser prose vocabulary respelling cldr",
    ("respelling",): "toward words rules optional_letters",
    ("prose",): "inherits file_namespaces category_namespaces template_namespaces end_sections "
    "months months_alone unit_labels plural_forms decimal_mark lookalikes "
    "leading_abbreviations trailing_abbreviations abbreviations_after_names units not_abbreviations "
    "sentence_openers lettered_nouns ordinal_period vanish render language_labels",
    ("vocabulary",): "folding sounds ending numeral_ending typical_words kindred own_letters kindred_words "
    "misread_letters service_text unfinished completing known_sentences numerals money_scales names "
    "guess_numerals contrasts units negation idioms ambiguous",
    ("vocabulary", "negation"): "stated implied attributive verb",
    ("vocabulary", "negation", "verb"): "stem paradigms vowel_harmony",
}


@pytest.fixture(scope="module")
def release(tmp_path_factory, new_work):
    """A release of the sample that fills every optional record: an update with reviews and an exclusion."""
    directory = tmp_path_factory.mktemp("stored_names")
    options = {"work": new_work(), "workers": 1, "quiet": True}
    builder.build("sample", out=directory / "first", **options)
    pairs = pq.read_table(directory / "first/cleaned/data.parquet").to_pylist()

    sample_name = f"random/2026-08-01/{len(pairs)}/ab/0"
    pair_id = pq.read_table(directory / "first/checks.parquet").to_pylist()[0]["id"]
    review_lines = [f"{pair_id},good,{reviewer},{sample_name},1\n" for reviewer in ("a", "b")]
    reviews_file = directory / "reviews.csv"
    reviews_file.write_text("id,verdict,reviewer,sample,position\n" + "".join(review_lines), encoding="utf-8")
    test_set = directory / "test.txt"
    test_set.write_text(pairs[1]["ru"] + "\n", encoding="utf-8")

    inputs = {"update": directory / "first", "reviews": [reviews_file], "exclude": [test_set]}
    builder.build("sample", out=directory / "second", **inputs, **options)
    return directory / "second"


def get_keys(document, path):
    for key in path:
        document = document[key]
    return set(document)


def test_learnt_bin_keeps_its_tensor_names(release):
    tensors = safetensors.numpy.load(zlib.decompress((release / "learnt.bin").read_bytes()))
    per_language_keys = [f"{key}.{side}" for key in PER_LANGUAGE_MODEL_KEYS.split() for side in (0, 1)]
    assert set(tensors) == {*MODEL_KEYS.split(), *per_language_keys}


def test_reviews_parquet_keeps_its_columns_and_their_order(release):
    assert pq.read_schema(release / "reviews.parquet").names == REVIEW_COLUMNS.split()


@pytest.mark.parametrize("path", METADATA_KEYS, ids=str)
def test_metadata_json_keeps_its_keys(release, path):
    metadata = json.loads((release / "metadata.json").read_bytes())
    # An added key breaks no reader.
    assert get_keys(metadata, path) >= set(METADATA_KEYS[path].split())


@pytest.mark.parametrize("path", PROFILE_KEYS, ids=str)
def test_profile_keeps_its_keys(path):
    # msgspec serializes each field under the key that it reads from TOML.
    profile = msgspec.to_builtins(load_profile("ba"))
    assert get_keys(profile, path) == set(PROFILE_KEYS[path].split())
