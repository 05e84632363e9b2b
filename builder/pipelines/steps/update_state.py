"""The content of learnt.bin: the alignment model, and the results that the next update can reuse."""

import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

import msgspec

from builder import __version__
from builder.support.work_directory import compute_fingerprint
from builder.text.tokenization import Pair

Result = TypeVar("Result")
# Increment when the layout of a stored result changes.
UPDATE_STATE_VERSION = 2


class ReusableResults(NamedTuple):
    """Each result as MessagePack, keyed by the fingerprint of its inputs."""

    contents: Mapping[str, bytes] = {}

    def load(self, inputs: object, result_type: type[Result]) -> Result | None:
        content = self.contents.get(_build_key(inputs))
        return None if content is None else msgspec.msgpack.decode(content, type=result_type)

    def add(self, inputs: object, result: object) -> "ReusableResults":
        return ReusableResults({**self.contents, _build_key(inputs): msgspec.msgpack.encode(result)})


class PreviousResults(NamedTuple):
    """The stored results with the pairs that they describe. Empty unless the build is an update."""

    results: ReusableResults = ReusableResults()
    cleaned_pairs: Sequence[Pair] = ()


def _build_key(inputs: object) -> str:
    return compute_fingerprint(UPDATE_STATE_VERSION, __version__, inputs)


def serialize_update_state(serialized_model: bytes, *results: ReusableResults) -> bytes:
    """Return two zlib streams. A reader of the alignment model ignores the second."""
    contents = {key: content for part in results for key, content in part.contents.items()}
    return serialized_model + zlib.compress(msgspec.msgpack.encode(contents))


def deserialize_update_state(content: bytes) -> tuple[bytes, ReusableResults]:
    """Return the serialized alignment model and the results. An older release has only the model."""
    decompressor = zlib.decompressobj()
    decompressor.decompress(content)
    second_stream = decompressor.unused_data
    if not second_stream:
        return content, ReusableResults()
    contents = msgspec.msgpack.decode(zlib.decompress(second_stream), type=dict[str, bytes])
    return content[: -len(second_stream)], ReusableResults(contents)
