"""The steps of `align`: from documents and their translations to a release."""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from math import prod
from pathlib import Path

import msgspec
import pyarrow as pa

from builder.cleaning.classifier import Verdict
from builder.cleaning.settings import CleaningSettings
from builder.filtering.credits import find_renamed_sources, inherit_terms
from builder.filtering.dominant_rule import RejectionTally
from builder.languages import load_profile_pair
from builder.models.labse.folding import describe_foldings
from builder.pipelines.steps.arguments import Paths, validate_arguments
from builder.pipelines.steps.command_context import run_command
from builder.pipelines.steps.curation import Rescorer
from builder.pipelines.steps.document_pairing import DocumentPairer, PairingMethod
from builder.pipelines.steps.engine import MiningEngine
from builder.pipelines.steps.finishing import Finisher, open_scratch_directory
from builder.pipelines.steps.inheritance import CurationOptions, load_inheritance
from builder.pipelines.steps.languages import complete_profiles
from builder.pipelines.steps.links_file import Translation, check_links_path, write_links
from builder.pipelines.steps.sample_documents import flag_sample_documents
from builder.pipelines.steps.scorers import Labse
from builder.readers.documents import pair_documents
from builder.readers.source_record import SourceRecord
from builder.release.bitext_corpus import BitextCorpus
from builder.release.corpus import Language
from builder.release.directory import OutputDirectory
from builder.release.manifest import DocumentPairRecord, SentenceCounts
from builder.release.overwrite import CorpusIdentity, OverwriteGuard
from builder.release.pair_table import to_candidate_table
from builder.release.public_names import get_public_name
from builder.release.write.bitext import BitextResult
from builder.sentence_alignment.chunking import ChunkedDocuments
from builder.sentence_alignment.document import MAX_CELLS, DocumentPair
from builder.sentence_alignment.mining import MinedPair, concatenate_pairs
from builder.support.errors import BuilderError
from builder.support.filesystem import StrPath
from builder.support.progress import log_message
from builder.support.work_directory import (
    WorkDirectory,
    compute_fingerprint,
    get_cache_directory,
    open_work_directory,
)
from builder.support.workers import WorkerPool
from builder.text.speech import group_speech_pairs

# Lower than build's, since a pair from a translated document has a far higher prior of being faithful.
MIN_FAITHFULNESS = 0.3
# Translators often rephrase a negation and seldom lose one. Odd punctuation here is no trace of lost markup.
_SKIPPED_RULES = ("negation", "punctuation")


@validate_arguments
def align(
    source: StrPath,
    target: StrPath,
    *,
    languages: str | Sequence[StrPath] = "ba-ru",
    lines: bool = False,
    pair_by: PairingMethod | None = None,
    links: StrPath | None = None,
    licence: str | None = None,
    credit: str | None = None,
    min_faithfulness: float = MIN_FAITHFULNESS,
    save_rejected: bool = False,
    exclude: Paths = (),
    reviews: Paths = (),
    test_size: int | None = None,
    out: StrPath = "release",
    work: StrPath | None = None,
    workers: int | None = None,
    replace: bool = False,
    quiet: bool = False,
) -> BitextResult:
    """Align two documents, or two directories of them, and write the pairs that pass as a release."""
    if not 0 <= min_faithfulness <= 1:
        raise BuilderError(f"min_faithfulness must be in [0, 1], got {min_faithfulness}.")
    cleaning = CleaningSettings(min_faithfulness=min_faithfulness, trim=False, skip=_SKIPPED_RULES)
    curation = CurationOptions.from_arguments(exclude, reviews, test_size)
    with run_command(quiet), WorkerPool(workers) as pool:
        profiles = load_profile_pair(languages)
        codes = (profiles[0].code, profiles[1].code)
        files = pair_documents(Path(source), Path(target), codes)
        sample_flags = flag_sample_documents(files)
        is_only_sample = set(sample_flags.values()) == {True}
        identity = CorpusIdentity("bitext", f"{'-'.join(codes)}-documents", codes, is_only_sample)
        output = OutputDirectory(Path(out), replace)
        output.guard.check_identity(identity)
        if links:
            check_links_path(Path(links), output.path, replace)
        inheritance = load_inheritance(curation, profiles, output, identity, pool)
        profiles = complete_profiles(profiles, files.sample_lines)

        work = Path(work or get_cache_directory() / "work" / f"align-{'-'.join(codes)}")
        with open_work_directory(work) as directory, open_scratch_directory(directory) as scratch:
            labse = Labse(profiles, True, directory, pool)
            pairer = DocumentPairer(Path(source), Path(target), labse.languages, lines)
            translations, document_pairs = pairer.read_translations(files, pair_by)
            if not inheritance.curation.has_corrections:
                _check_stored_pairs(output.guard, translations, codes)
            engine, mined = align_translations(translations, labse, directory, pool)
            pairs, rescore = _classify_pairs(engine, mined, translations, cleaning, codes)
            sources = _describe_sources(translations, pairs, licence, credit, sample_flags)
            candidates = [to_candidate_table(pairs, codes)]
            sources = inherit_terms(sources, output.stored, find_renamed_sources(sources, output, candidates))
            command = _format_command([source, target], codes, lines, pair_by, min_faithfulness)
            sentences = _count_sentences(translations, mined, codes)
            corpus = _create_corpus(
                identity, command, pairs, sources, sentences, document_pairs, labse, cleaning
            )
            if links:
                write_links(Path(links), translations, mined)
            finisher = Finisher(output, inheritance, rescore, save_rejected, scratch, pool)
            return finisher.write_release(corpus, candidates)


def align_translations(
    translations: Sequence[Translation], labse: Labse, work: WorkDirectory, workers: WorkerPool
) -> tuple[MiningEngine, list[MinedPair]]:
    """Return the engine that will classify the pairs, and the pairs before cleaning."""
    documents = [DocumentPair(pair.source.document, pair.target.document) for pair in translations]
    chunks = ChunkedDocuments(documents, labse.languages)
    for document_index, spans in chunks.chunk_locations:
        if prod(map(len, spans)) > MAX_CELLS:
            log_message(
                f"Left out of {translations[document_index].name}: {len(spans.source):,} and "
                f"{len(spans.target):,} sentences in which no common order was found. "
                "Put each chapter in a file of its own."
            )
    if not chunks.collection.alignable_indices:
        raise BuilderError("There is nothing to align, so no release was written. Check the documents.")
    engine = MiningEngine(chunks.collection, labse, work, workers)
    serialized_model = engine.train_model(compute_fingerprint(chunks.chunks))
    return engine, [chunks.restore_indices(pair) for pair in engine.align_documents(serialized_model)]


def _join_speech_pairs(mined: Sequence[MinedPair]) -> Iterator[MinedPair]:
    """Join each lead-in to its speech, where no sentence lies between their links."""
    runs: list[list[MinedPair]] = []
    previous_stop = None
    for pair in mined:
        if previous_stop != (pair.document_index, pair.link.source.start, pair.link.target.start):
            runs.append([])
        runs[-1].append(pair)
        previous_stop = (pair.document_index, pair.link.source.stop, pair.link.target.stop)
    for run in runs:
        for group in group_speech_pairs([pair.texts for pair in run]):
            yield concatenate_pairs(run[group.start : group.stop])


def _check_stored_pairs(
    guard: OverwriteGuard, translations: Sequence[Translation], codes: Sequence[str]
) -> None:
    """A stored pair can be aligned again only if the documents hold all of its words."""
    words: set[str] = set()
    for _, source, target in translations:
        for sentence in (*source.document.sentences, *target.document.sentences):
            words.update(sentence.split())

    def count_candidates(stored_pairs: pa.Table) -> int:
        sources, targets = stored_pairs.select([f"{code}_text" for code in codes]).to_pydict().values()
        texts = map(" ".join, zip(sources, targets, strict=True))
        return sum(words.issuperset(text.split()) for text in texts)

    guard.check_candidates(count_candidates)


def _classify_pairs(
    engine: MiningEngine,
    mined: Sequence[MinedPair],
    translations: Sequence[Translation],
    cleaning: CleaningSettings,
    codes: tuple[str, str],
) -> tuple[pa.Table, Rescorer]:
    """Return every pair with its verdict, and the function that classifies corrected pairs."""
    candidates = list(_join_speech_pairs(mined))
    classified, classify = engine.clean_pairs(candidates, cleaning)
    names = [translations[candidates[pair.first_mined_index].document_index].name for pair in classified]
    source_code, target_code = codes
    columns = {
        f"{source_code}_text": [pair.texts[0] for pair in classified],
        f"{target_code}_text": [pair.texts[1] for pair in classified],
        "source": names,
        "document": names,
    }
    pairs = _create_verdict_table([pair.verdict for pair in classified])
    for name, values in columns.items():
        pairs = pairs.append_column(name, pa.array(values, pa.string()))
    _log_dominant_rules(pairs, codes)
    return pairs, lambda texts: _create_verdict_table(classify(texts))


def _create_verdict_table(verdicts: Sequence[Verdict]) -> pa.Table:
    return pa.table(
        {
            "labse": pa.array([verdict.cosine for verdict in verdicts], pa.float32()),
            "faithfulness": pa.array([verdict.faithfulness for verdict in verdicts], pa.float32()),
            "rule": pa.array([verdict.rule for verdict in verdicts], pa.string()),
            "cause": pa.array([verdict.cause for verdict in verdicts], pa.string()),
        }
    )


def _log_dominant_rules(pairs: pa.Table, codes: tuple[str, str]) -> None:
    tally = RejectionTally(codes)
    tally.add_pairs(pairs)
    tally.log_dominant_rules()


def _describe_sources(
    translations: Sequence[Translation],
    pairs: pa.Table,
    licence: str | None,
    credit: str | None,
    sample_flags: Mapping[str, bool],
) -> list[SourceRecord]:
    aligned_counts = Counter(pairs["source"].to_pylist())
    kept_counts = Counter(pairs["source"].filter(pairs["rule"].is_null()).to_pylist())
    return [
        SourceRecord(
            name=name,
            licence=licence,
            credit=credit,
            sample=sample_flags[name],
            counts={"aligned": aligned_counts[name], "kept": kept_counts[name]},
        )
        for name, _, _ in translations
    ]


def _count_sentences(
    translations: Sequence[Translation], mined: Sequence[MinedPair], codes: Sequence[str]
) -> dict[str, SentenceCounts]:
    source_total = sum(len(translation.source.sentence_numbers) for translation in translations)
    target_total = sum(len(translation.target.sentence_numbers) for translation in translations)
    source_aligned = sum(len(pair.link.source) for pair in mined)
    target_aligned = sum(len(pair.link.target) for pair in mined)
    source_code, target_code = codes
    return {
        source_code: SentenceCounts(source_total, source_total - source_aligned),
        target_code: SentenceCounts(target_total, target_total - target_aligned),
    }


def _format_command(
    paths: Sequence[StrPath], codes: Sequence[str], lines: bool, pair_by: str | None, min_faithfulness: float
) -> str:
    arguments = [get_public_name(path) for path in paths]
    if lines:
        arguments.append("--lines")
    if pair_by:
        arguments += ["--pair-by", pair_by]
    arguments += ["--languages", "-".join(codes), "--min-faithfulness", f"{min_faithfulness:g}"]
    return f"python -m builder align {shlex.join(arguments)}"


def _create_corpus(
    identity: CorpusIdentity,
    command: str,
    pairs: pa.Table,
    sources: list[SourceRecord],
    sentences: dict[str, SentenceCounts],
    document_pairs: list[DocumentPairRecord],
    labse: Labse,
    cleaning: CleaningSettings,
) -> BitextCorpus:
    source_profile = labse.languages[0].profile
    target_profile = labse.languages[1].profile
    rejected = pairs.filter(pairs["rule"].is_valid())
    return BitextCorpus(
        name=identity.name,
        source=Language(source_profile.code, source_profile.name),
        target=Language(target_profile.code, target_profile.name),
        command=command,
        sources=sources,
        thresholds={"labse": None, "faithfulness": cleaning.min_faithfulness},
        encoders={"labse": labse.signature},
        settings={
            "cleaning": msgspec.to_builtins(cleaning),
            **describe_foldings(labse.foldings),
        },
        dropped=dict(Counter(rejected["rule"].to_pylist()).most_common()),
        rules=cleaning.rule_descriptions,
        sentences=sentences,
        document_pairs=document_pairs,
    )
