"""An encoder that loads its model on the first call of `encode`."""

from collections.abc import Callable, Sequence
from functools import cache

from builder.models.encoder import Encoder, Vectors
from builder.support.work_directory import Stage


class LazyEncoder:
    def __init__(self, load: Callable[[], Encoder], stage: Stage) -> None:
        """`stage` must be keyed on the model's files and device. It stores the signature and dimension."""
        self._load_encoder = cache(load)
        description = stage.load_or_compute("description", tuple[dict[str, str], int], self._describe_encoder)
        self.signature, self.dimension = description

    def encode(self, texts: Sequence[str]) -> Vectors:
        return self._load_encoder().encode(texts)

    def _describe_encoder(self) -> tuple[dict[str, str], int]:
        encoder = self._load_encoder()
        return dict(encoder.signature), encoder.dimension
