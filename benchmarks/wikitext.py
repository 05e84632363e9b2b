"""Time extraction on the real Russian sample against wikiextractor, which does not split sentences."""

from collections.abc import Iterator
from pathlib import Path

from wikiextractor.extract import Extractor as WikiExtractor

from benchmarks.timing import Timing, measure_wall_time
from builder.languages import load_profile
from builder.wiki.prose import SentenceExtractor
from builder.wiki.prose.sentinels import TemplatePlaceholders
from testbed.segmentation import read_sample_articles


def measure(scratch: Path, large: bool) -> Iterator[Timing]:
    articles = read_sample_articles("ruwiki-2020-head")
    extractor = SentenceExtractor(load_profile("ru"))

    def run_baseline() -> None:
        # Equivalent to --no-templates, wikiextractor's fastest setting.
        for title, wikitext in articles.items():
            WikiExtractor("1", "1", "", title, [wikitext]).clean_text(wikitext, expand_templates=False)

    def render_plain_text() -> None:
        for title, wikitext in articles.items():
            extractor.render_plain_text(wikitext, title, TemplatePlaceholders())

    def extract_sentences() -> None:
        for title, wikitext in articles.items():
            extractor.extract_sentences(wikitext, title)

    baseline_times = []
    plain_text_times = []
    sentence_times = []
    # The runs are interleaved, so that drift in the machine's speed affects all three equally.
    for _ in range(15 if large else 5):
        baseline_times.append(measure_wall_time(run_baseline))
        plain_text_times.append(measure_wall_time(render_plain_text))
        sentence_times.append(measure_wall_time(extract_sentences))
    megabytes = sum(len(wikitext.encode()) for wikitext in articles.values()) / 1e6
    note = f"{megabytes:.1f} MB, one core each"
    yield Timing("wikitext to prose", min(plain_text_times), "wikiextractor", min(baseline_times), note)
    note += "; the baseline does not split sentences"
    yield Timing("wikitext to sentences", min(sentence_times), "wikiextractor", min(baseline_times), note)
