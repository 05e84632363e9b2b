"""The scorers of one build: LaBSE, and a first scorer that is LASER, a user's encoder or lexical."""

import hashlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from builder.languages import Profile
from builder.models.cache import create_sentence_cache
from builder.models.encoder import EncodedSentences, Encoder, Signature, TokenizedSentences
from builder.models.labse.folding import describe_respellings
from builder.models.labse.labse_checkpoint import build_model_key
from builder.models.labse.loading import load_labse
from builder.models.labse.words import create_word_cache
from builder.models.laser.laser_checkpoint import find_laser_files
from builder.models.laser.loading import load_laser
from builder.models.lazy import LazyEncoder
from builder.models.runtime.device import is_gpu_available
from builder.models.runtime.model_files import hash_model_files
from builder.models.sentence_transformer import SentenceTransformerEncoder, resolve_model
from builder.pipelines.steps.update_state import PreviousResults, ReusableResults
from builder.scoring.lexical_scorer import (
    LEXICAL_DIMENSION,
    LEXICAL_SIGNATURE,
    DocumentFrequencies,
    build_lexical_scorer,
    count_pair_frequencies,
)
from builder.scoring.scorer import KNN_K, EncodeFunction, PreviousScoring, Scorer, Scores, SerializedCosines
from builder.sentence_alignment.model import AlignmentModel
from builder.support.cache import Cache
from builder.support.errors import BuilderError
from builder.support.filesystem import compute_file_hash
from builder.support.work_directory import WorkDirectory, compute_fingerprint
from builder.support.workers import WorkerPool
from builder.text.tokenization import Pair
from builder.word_alignment.encoded_sentence import MEAN_WORD_FILE, create_language_encoders

# Increment when the same model would give different cached encodings.
ENCODINGS_VERSION = 2
# Increment when the same vectors would give different scores.
SCORES_VERSION = 1
Profiles = tuple[Profile, Profile]


class Labse:
    """One LaBSE encoder in the main process, which the workers call by RPC."""

    def __init__(self, profiles: Profiles, fold: bool, work: WorkDirectory, workers: WorkerPool) -> None:
        self._encoder = load_labse(workers.count)
        self.signature = self._encoder.signature
        # A list, because `append` is thread-safe and `+=` on a counter is not.
        self._request_sizes: list[int] = []
        cache = open_encoding_cache(work, "labse", self.signature)
        encodings = create_word_cache(cache, workers.create_rpc_proxy(self._encode))
        self.languages = create_language_encoders(profiles, encodings, fold)
        self.foldings = {language.profile.code: language.encoder.folding for language in self.languages}
        # Everything that its sentence and word vectors depend on.
        self.cache_key = (
            ENCODINGS_VERSION,
            build_model_key(self.signature),
            list(self.foldings.values()),
            compute_file_hash(MEAN_WORD_FILE),
        )
        source, target = self.languages
        self.scorer = Scorer("labse", source.encoder.encode_sentences, target.encoder.encode_sentences)
        self.check_known_sentences = partial(
            self.scorer.check_known_sentences,
            profiles,
            "Check the profiles' known_sentences, or delete LaBSE from the Hugging Face cache.",
        )

    @property
    def folded_letters(self) -> dict[str, str]:
        """Both languages' letter replacements, as a mined release records them."""
        source, target = self.foldings.values()
        return target.letters | source.letters

    @property
    def respellings(self) -> dict[str, dict[str, str]]:
        return describe_respellings(self.foldings)

    @property
    def encoded_sentence_count(self) -> int:
        """The number of sentences that missed the cache."""
        return sum(self._request_sizes)

    def _encode(self, sentences: TokenizedSentences) -> EncodedSentences:
        self._request_sizes.append(len(sentences.token_counts))
        return self._encoder.encode_tokens(sentences)


class FirstScorer:
    """The scorer that the two-scorer filter uses besides LaBSE, with the metadata that a release records."""

    scorer: Scorer
    # Under the keys "source" and "target".
    signatures: dict[str, Signature]
    dimension: int
    # Further inputs to the cache key of its scores.
    other_inputs: object = None
    # What the next update needs to compute the same vectors.
    reusable_results = ReusableResults()


class LexicalFirstScorer(FirstScorer):
    def __init__(
        self,
        profiles: Profiles,
        serialized_model: bytes,
        pairs: Sequence[Pair],
        work: WorkDirectory,
        previous: ReusableResults,
        baseline_key: object,
    ) -> None:
        """The IDF weights come from `pairs`, unless `previous` has those of the same `baseline_key`."""
        phonetic_rules = [profile.vocabulary.sounds for profile in profiles]
        key = LEXICAL_SIGNATURE, phonetic_rules, baseline_key
        frequencies = previous.load(key, list[DocumentFrequencies])
        if frequencies is None:
            stage = work.open_stage("lexical", LEXICAL_SIGNATURE, phonetic_rules, pairs)
            count_frequencies = partial(count_pair_frequencies, pairs, profiles)
            frequencies = stage.load_or_compute("frequencies", list[DocumentFrequencies], count_frequencies)
        self.reusable_results = ReusableResults().add(key, frequencies)
        lexicon = AlignmentModel.from_bytes(serialized_model).lexicon
        self.scorer = build_lexical_scorer(profiles, lexicon, frequencies)
        model_digest = hashlib.sha256(serialized_model).hexdigest()
        self.other_inputs = (
            model_digest,
            phonetic_rules,
            compute_fingerprint(msgspec.msgpack.encode(frequencies)),
        )
        self.signatures = dict.fromkeys(("source", "target"), LEXICAL_SIGNATURE)
        self.dimension = LEXICAL_DIMENSION


class _EncoderScorer(FirstScorer):
    def __init__(self, name: str, source: Encoder, target: Encoder, work: WorkDirectory) -> None:
        self.signatures = {"source": source.signature, "target": target.signature}
        self.dimension = source.dimension
        self.scorer = Scorer(name, self._add_cache(name, source, work), self._add_cache(name, target, work))

    def _add_cache(self, scorer_name: str, encoder: Encoder, work: WorkDirectory) -> EncodeFunction:
        model_name = encoder.signature["name"]
        # Each model has its own stage, so that none evicts another's encodings.
        cache = open_encoding_cache(
            work, f"{scorer_name}-{compute_fingerprint(model_name)[:8]}", encoder.signature
        )
        encodings = create_sentence_cache(cache, encoder)
        return partial(encodings.get_sentence_vectors, dimension=self.dimension, label=model_name)


class LaserScorer(_EncoderScorer):
    def __init__(self, profiles: Profiles, directory: Path | None, work: WorkDirectory, threads: int) -> None:
        for profile in profiles:
            if not profile.laser:
                raise BuilderError(
                    f"The {profile.name} profile names no LASER encoder. Build with --no-laser."
                )
        names = [str(profile.laser) for profile in profiles]
        revisions = [hash_model_files(*find_laser_files(name, directory).paths) for name in names]
        source, target = [
            _create_lazy_encoder(partial(load_laser, name, directory, threads), name, revision, work)
            for name, revision in zip(names, revisions, strict=True)
        ]
        if source.dimension != target.dimension:
            raise BuilderError(
                f"The LASER encoders differ in dimension: {source.dimension} and {target.dimension}. "
                "Download Meta's files again, or build with --no-laser."
            )
        super().__init__("laser", source, target, work)
        files = " and ".join(f"{name}.pt" for name in names)
        self.scorer.check_known_sentences(
            profiles, f"Check that {files} and their vocabularies are Meta's own, or build with --no-laser."
        )


class SentenceTransformerScorer(_EncoderScorer):
    """The model that --encoder names, for both languages."""

    def __init__(self, profiles: Profiles, model_name: str, work: WorkDirectory, threads: int) -> None:
        model = resolve_model(model_name)
        load_encoder = partial(SentenceTransformerEncoder, model, threads)
        encoder = _create_lazy_encoder(load_encoder, model.name, model.revision, work)
        super().__init__("encoder", encoder, encoder, work)
        languages = " and ".join(profile.name for profile in profiles)
        self.scorer.check_known_sentences(
            profiles, f"Give --encoder a model that supports {languages}, or omit it."
        )


def load_first_scorer(
    profiles: Profiles,
    work: WorkDirectory,
    threads: int,
    *,
    laser: bool,
    laser_dir: Path | None = None,
    encoder: str | None = None,
) -> FirstScorer | None:
    """Return the first scorer that the options select, after checking it on the profiles' known sentences.

    Return None if they select no model. The caller then uses `LexicalFirstScorer`.
    """
    if encoder:
        return SentenceTransformerScorer(profiles, encoder, work, threads)
    if laser:
        return LaserScorer(profiles, laser_dir, work, threads)
    return None


class _SerializedScores(NamedTuple):
    columns: dict[str, bytes]
    # For each scorer.
    top_cosines: list[SerializedCosines]


class _ScoringRequest(NamedTuple):
    scorer: Scorer
    # Everything that its vectors depend on.
    cache_key: object
    monolingual: bool


def load_or_compute_scores(
    pairs: Sequence[Pair],
    first_scorer: FirstScorer,
    labse: Labse,
    work: WorkDirectory,
    threads: int,
    previous: PreviousResults,
) -> tuple[Scores, ReusableResults]:
    """Return both scorers' score columns for `pairs`, and the results for the next update."""
    first_scorer_key = first_scorer.scorer.name, first_scorer.signatures, first_scorer.other_inputs
    requests = (
        _ScoringRequest(first_scorer.scorer, first_scorer_key, monolingual=True),
        _ScoringRequest(labse.scorer, labse.cache_key, monolingual=False),
    )
    sources, targets = zip(*pairs, strict=True)
    keys = [(SCORES_VERSION, ENCODINGS_VERSION, KNN_K, request.cache_key) for request in requests]
    previous_fingerprint = compute_fingerprint(previous.cleaned_pairs)
    previous_cosines = [previous.results.load((key, previous_fingerprint), SerializedCosines) for key in keys]

    def compute_scores() -> _SerializedScores:
        serialized = _SerializedScores({}, [])
        for (scorer, _, monolingual), cosines in zip(requests, previous_cosines, strict=True):
            previous_scoring = PreviousScoring(previous.cleaned_pairs, cosines) if cosines else None
            columns, top_cosines = scorer.score_pairs(
                sources, targets, monolingual, threads, previous_scoring
            )
            serialized.columns.update({name: values.tobytes() for name, values in columns.items()})
            serialized.top_cosines.append(top_cosines)
        return serialized

    fingerprint = compute_fingerprint(pairs)
    stage = work.open_stage("scored", keys, fingerprint, previous_fingerprint, previous_cosines)
    serialized = stage.load_or_compute("scores", _SerializedScores, compute_scores)
    results = first_scorer.reusable_results
    for key, top_cosines in zip(keys, serialized.top_cosines, strict=True):
        results = results.add((key, fingerprint), top_cosines)
    return {name: np.frombuffer(values, np.float32) for name, values in serialized.columns.items()}, results


def _create_lazy_encoder(
    load: Callable[[], Encoder], name: str, revision: str, work: WorkDirectory
) -> Encoder:
    stage = work.open_stage(
        f"model-{compute_fingerprint(name)[:8]}", ENCODINGS_VERSION, revision, is_gpu_available()
    )
    return LazyEncoder(load, stage)


def open_encoding_cache(work: WorkDirectory, stage_name: str, signature: Signature) -> Cache:
    return work.open_stage(stage_name, ENCODINGS_VERSION, build_model_key(signature)).cache
