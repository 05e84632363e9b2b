"""`builder.judge`: the classifier of `build`, applied to pairs in memory."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from ftfy.fixes import fix_surrogates

from builder.cleaning.classifier import PairClassifier, Verdict
from builder.cleaning.settings import CleaningSettings
from builder.cleaning.verdicts import classify_corpus
from builder.languages import load_profile_pair
from builder.pipelines.steps.arguments import validate_arguments
from builder.pipelines.steps.command_context import run_command
from builder.pipelines.steps.languages import complete_profiles_from_pairs
from builder.pipelines.steps.scorers import Labse
from builder.support.errors import BuilderError
from builder.support.filesystem import StrPath
from builder.support.work_directory import get_cache_directory, open_work_directory
from builder.support.workers import WorkerPool
from builder.text.tokenization import Pair

# Equal pairs get equal verdicts, whatever their order, so none is rejected as a duplicate.
_CLEANING = CleaningSettings(skip=("duplicate",))


@validate_arguments
def judge(
    pairs: Iterable[Sequence[str]],
    languages: str | Sequence[StrPath] = "ba-ru",
    *,
    work: StrPath | None = None,
    workers: int | None = None,
    quiet: bool = False,
) -> list[Verdict]:
    """Return a verdict for each (source, target) pair.

    The corpus statistics are estimated from `pairs` themselves, so more pairs give more accurate verdicts.
    """
    with run_command(quiet):
        profiles = load_profile_pair(languages)
        texts = [_validate_pair(index, pair) for index, pair in enumerate(pairs)]
        profiles = complete_profiles_from_pairs(profiles, texts)
        work_path = Path(work or get_cache_directory() / "work" / "judge")
        with open_work_directory(work_path) as work_directory, WorkerPool(workers) as pool:
            labse = Labse(profiles, True, work_directory, pool)
            classifier = PairClassifier.fit(labse.languages, _CLEANING, texts, pool)
            return classify_corpus(texts, classifier, pool)


def _validate_pair(index: int, pair: Sequence[str]) -> Pair:
    match pair:
        case [str(source), str(target)]:
            # An unpaired surrogate becomes U+FFFD, which the rule `encoding` then rejects.
            return fix_surrogates(source), fix_surrogates(target)
    raise BuilderError(f"Pair {index} is {pair!r:.80}. Give each pair as a tuple of two strings.")
