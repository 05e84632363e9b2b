"""The definition of a release's files, configs and columns."""

from dataclasses import dataclass

import pyarrow as pa

from builder.release.corpus import Language, MinedCorpusSpec

# Increment when a file or column changes its meaning or becomes required. Earlier formats must still open.
FORMAT_VERSION = 3
# The config version in the repository's root files. A release derives its version from its content.
UNBUILT_VERSION = "1.0.0"

LICENSE = "CC BY-SA 4.0"
LICENSE_URL = "https://creativecommons.org/licenses/by-sa/4.0/"
FILTER_RULE = "two_voice_both_low"
# The card's placeholder for the Hub repository, which `publish` replaces.
REPOSITORY_PLACEHOLDER = "OWNER/NAME"

GITATTRIBUTES_FILE = ".gitattributes"
CARD_FILE = "README.md"
CHECKS_FILE = "checks.parquet"
EXCLUDED_FILE = "excluded.parquet"
DATASET_INFOS_FILE = "dataset_infos.json"
ALIGNMENT_MODEL_FILE = "learnt.bin"
LICENSE_FILE = "LICENSE.md"
MARKS_FILE = "marks.parquet"
METADATA_FILE = "metadata.json"
PROVENANCE_FILE = "provenance.parquet"
REJECTED_FILE = "rejected.parquet"
REPORT_FILE = "report.html"
REVIEWS_FILE = "reviews.parquet"
LOADING_SCRIPT_FILE = "bashkir_wikipedia_parallel.py"
MINED_FILES = {name: f"{name}/data.parquet" for name in ("precleaned", "cleaned", "scored", "filtered")}
# Written only where the recipe or the profile is not a bundled one.
RECIPE_FILES = {name: f"recipe/{name}.toml" for name in ("recipe", "source", "target")}
SHARD_PATTERN = "default/train-*.parquet"
TRAINING_CONFIG = "training"
TRAINING_PATTERN = "training/*.parquet"
# From each split's name in checks.parquet and in exports, to its name in the `training` config.
TRAINING_SPLIT_NAMES = {"train": "train", "dev": "validation", "test": "test"}
TRAINING_SHARD_PATTERNS = {name: f"training/{name}-*.parquet" for name in TRAINING_SPLIT_NAMES.values()}
# Every name that a release of either kind may hold.
FILE_PATTERNS = (
    GITATTRIBUTES_FILE,
    CARD_FILE,
    CHECKS_FILE,
    EXCLUDED_FILE,
    DATASET_INFOS_FILE,
    ALIGNMENT_MODEL_FILE,
    LICENSE_FILE,
    MARKS_FILE,
    METADATA_FILE,
    PROVENANCE_FILE,
    REJECTED_FILE,
    REPORT_FILE,
    REVIEWS_FILE,
    LOADING_SCRIPT_FILE,
    SHARD_PATTERN,
    *MINED_FILES.values(),
    *TRAINING_SHARD_PATTERNS.values(),
    *RECIPE_FILES.values(),
)

SCORER_NAMES = {
    "laser": "LASER",
    "lexical": "the lexical scorer",
    "encoder": "the sentence encoder",
    "labse": "LaBSE",
}
SCORE_DESCRIPTIONS = {
    "labse": "Cosine of the two sentences' LaBSE vectors.",
    "cometkiwi": "COMET-Kiwi's estimate of the translation's quality.",
    "faithfulness": "From 0 to 1: the probability that each side says all that the other says, and no more.",
}


@dataclass(frozen=True)
class Column:
    name: str
    dtype: str
    description: str


@dataclass(frozen=True)
class Config:
    name: str
    description: str
    columns: tuple[Column, ...]
    default: bool = False

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([(column.name, pa.type_for_alias(column.dtype)) for column in self.columns])


def create_mined_configs(spec: MinedCorpusSpec) -> list[Config]:
    """Return the four configs in pipeline order. Each has the columns of the one before, and adds its own."""
    scorer = spec.first_scorer
    precleaned = _create_text_columns(spec)
    cleaned = precleaned + _create_index_columns(spec)
    scored = (
        *cleaned,
        _create_cosine_column(scorer),
        _create_margin_column(scorer),
        _create_xling_margin_column(scorer),
    )
    filtered = (*scored, _create_cosine_column("labse"), _create_xling_margin_column("labse"))
    return [
        Config("precleaned", "Every aligned pair, before the cleaning rules.", precleaned),
        Config("cleaned", "The pairs that pass the cleaning rules.", cleaned, default=True),
        Config("scored", f"The cleaned pairs, scored by {SCORER_NAMES[scorer]}.", scored),
        Config("filtered", "The scored pairs, less those that both scorers reject.", filtered),
    ]


def create_training_config(languages: tuple[Language, Language], has_cometkiwi: bool = False) -> Config:
    texts = [
        # The code of Indonesian is also the name of a column.
        Column("id_text" if language.code == "id" else language.code, "string", f"The {language.name} text.")
        for language in languages
    ]
    scores = ["labse", "faithfulness", "cometkiwi"] if has_cometkiwi else ["labse", "faithfulness"]
    columns = (
        Column("id", "string", "A hash of the two texts as first found. It survives corrections and merges."),
        *texts,
        Column("source", "string", "The corpus that the pair came from."),
        Column("document", "string", "The article or file, by a name that is unique here. Null if unknown."),
        *(Column(name, "float32", f"{SCORE_DESCRIPTIONS[name]} Null if not computed.") for name in scores),
        Column("review", "string", "A speaker's verdict (`good`, `minor` or `wrong`), or null."),
    )
    return Config(
        TRAINING_CONFIG, "The pairs of the last stage, in train, validation and test splits.", columns
    )


def create_checks_config(spec: MinedCorpusSpec) -> Config:
    """Return the layout of checks.parquet, which `datasets` does not list among the configs."""
    source = spec.source
    columns = (
        Column("id", "string", "A hash of the two sentences as mined, so it is stable across dumps."),
        Column(f"{source.code}_title", "string", "With the next column, the key for joining to a config."),
        Column(f"{source.code}_sentence_index", "int32", "As in `cleaned`."),
        Column("faithfulness", "float32", SCORE_DESCRIPTIONS["faithfulness"]),
        Column("trimmed", "bool", "Whether part of a sentence was removed."),
        Column("split", "string", "`train`, `dev` or `test`: the split in `export --split`."),
        Column("review", "string", "A speaker's verdict (`good`, `minor` or `wrong`), or null."),
    )
    return Config("checks", "One row for each row of `precleaned`, in its order.", columns)


def _create_text_columns(spec: MinedCorpusSpec) -> tuple[Column, ...]:
    titles = [
        Column(f"{language.code}_title", "string", f"Title of the {language.name} article.")
        for language in spec.languages
    ]
    section = Column(
        "section",
        "string",
        f"`lead` if the {spec.source.name} sentence precedes the first heading, else `facts`.",
    )
    sentences = [
        Column(language.code, "string", f"The {language.name} sentence.") for language in spec.languages
    ]
    return (*titles, section, *sentences)


def _create_index_columns(spec: MinedCorpusSpec) -> tuple[Column, ...]:
    return tuple(
        Column(
            f"{language.code}_sentence_index",
            "int32",
            f"Zero-based index in the {language.name} article. Merged sentences take the first one's.",
        )
        for language in spec.languages
    )


def _create_cosine_column(scorer: str) -> Column:
    description = f"Cosine similarity of the two sentences by {SCORER_NAMES[scorer]}, at most 1."
    return Column(f"{scorer}_cos", "float32", description)


def _create_margin_column(scorer: str) -> Column:
    description = _describe_margin(scorer, "their own language")
    return Column(f"{scorer}_margin", "float32", description)


def _create_xling_margin_column(scorer: str) -> Column:
    description = _describe_margin(scorer, "the other language")
    return Column(f"{scorer}_margin_xling", "float32", description)


def _describe_margin(scorer: str, neighbour_language: str) -> str:
    return (
        f"Ratio margin: `{scorer}_cos` divided by the mean cosine of both sentences to their nearest "
        f"neighbours in {neighbour_language}."
    )
