"""Sentence alignment of document pairs, independent of where the documents come from.

`training` fits a model on a sample, `aligner` aligns document pairs with it, and `mining` runs the
aligner over a collection.

Terms used throughout the package:

- side: 0 for the source, 1 for the target.
- cell: a (source index, target index) pair of sentences. Matrices have shape (source, target).
- match: a one-to-one alignment, given as a cell.
- link: an alignment of a source span with a target span. Its size is its total sentence count.
- prefilter: the scores that are computed without running the LaBSE encoder.
"""
