"""A synthetic mined corpus with a random audit."""

from builder.reviews.applying import ReviewedPairs
from builder.reviews.reading import create_reviews_table
from builder.reviews.review import Population, Review
from testbed.releases import create_mined_corpus, create_pair, create_random_pairs


def create_audited_corpus(groups, unaudited_count=0, has_withdrawn_verdict=False, **changes):
    """`groups` has (pair count, faithfulness, verdict). The reviews have removed the wrong pairs."""
    judged = [(score, verdict) for count, score, verdict in groups for _ in range(count)]
    labels = judged + [(0.99, None)] * unaudited_count
    sample_name = Population("2026-08-01", len(labels), "0a").format_sample_name(0)
    pairs = []
    reviews = []
    for row, (score, verdict) in zip(create_random_pairs(len(labels), 1, 0), labels, strict=True):
        rule = "review" if verdict == "wrong" else None
        texts = row["source"], row["target"]
        pairs.append(create_pair(row["source_title"], *texts, rule, faithfulness=score, review=verdict))
        if verdict:
            reviews.append(Review(row["id"], verdict, sample=sample_name, position=len(pairs)))
    if has_withdrawn_verdict:
        reviews.append(Review(pairs[-1]["id"], "skipped", sample=sample_name, position=len(reviews) + 1))
    texts = [(pair["source"], pair["target"]) for pair in pairs]
    summary = ReviewedPairs(reviews, [pair["id"] for pair in pairs], texts).build_summary(
        "2026-08-01", len(pairs)
    )
    table = create_reviews_table(reviews, ("ba", "ru"))
    return create_mined_corpus(pairs, reviews=summary, reviews_table=table, **changes)
