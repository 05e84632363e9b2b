"""Character encoding detection and line splitting, on streams of chunks."""

import re
from collections.abc import Iterable, Iterator

import chardet

from builder.support.errors import BuilderError

MAX_LINE_LENGTH = 1_000_000

_SAMPLE_BYTES = 200_000
# cp1250 and cp1254 are candidates so that their text is not mistaken for cp1252.
_CANDIDATES = ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1250", "cp1251", "cp1252", "cp1254"]
_MIN_CONFIDENCE = 0.2
# In a legacy code page, far fewer than one non-ASCII byte in ten starts a valid UTF-8 sequence.
_MAX_INVALID_BYTES_PER_CHARACTER = 10
# Windows writes "?" for a letter that the code page lacks, such as ҡ or ə.
_REPLACED_LETTER = re.compile(rb"\?[a-z\xe0-\xff]{2,}[ ,.]")


def detect_encoding(file: object, chunks: Iterable[bytes]) -> str:
    """Return the codec for the bytes in `chunks`. `file` is for the error message.

    The default is UTF-8, so that strict decoding refuses an unrecognized encoding at its first invalid byte.
    """
    sample = _sample_non_ascii_lines(chunks)
    is_utf8 = _is_mostly_utf8(sample)
    # UTF-16 without a byte order mark can be valid UTF-8, but it contains NUL bytes.
    if is_utf8 and b"\0" not in sample:
        return "utf-8"
    detected = chardet.detect(sample, max_bytes=len(sample), include_encodings=_CANDIDATES)
    encoding = detected["encoding"]
    if not encoding or detected["confidence"] < _MIN_CONFIDENCE:
        return "utf-8"
    if not encoding.startswith("Windows"):
        return encoding
    if is_utf8:
        return "utf-8"
    if _REPLACED_LETTER.search(sample):
        raise BuilderError(
            f'{file} was saved as {encoding}, which put "?" for the letters that it lacks. '
            "Save the original again as UTF-8."
        )
    return encoding


def _sample_non_ascii_lines(chunks: Iterable[bytes]) -> bytes:
    """Return the first lines that carry evidence of the encoding. ASCII lines would outweigh them."""
    sample = b""
    for index, chunk in enumerate(chunks):
        if index == 0 and b"\0" in chunk:
            return chunk
        if not chunk.isascii():
            sample += b"".join(line for line in chunk.splitlines(keepends=True) if not line.isascii())
        if len(sample) >= _SAMPLE_BYTES:
            break
    return sample


def _is_mostly_utf8(sample: bytes) -> bool:
    """Return whether `sample` is valid UTF-8, or UTF-8 with a few corrupt bytes."""
    text = sample.decode("utf-8", "ignore")
    invalid_byte_count = len(sample) - len(text.encode())
    multibyte_character_count = len(text) - len(text.encode("ascii", "ignore"))
    return invalid_byte_count <= _MAX_INVALID_BYTES_PER_CHARACTER * multibyte_character_count


def split_lines(chunks: Iterable[str], newline: str = "\n") -> Iterator[str]:
    """Yield the lines of a text without `newline` or a leading byte order mark.

    A line that reaches MAX_LINE_LENGTH is yielded at once, truncated but no shorter than that, and the rest
    of it is discarded, so memory use is bounded.
    """
    partial_line = ""
    is_discarding = False
    for chunk in chunks:
        if is_discarding:
            _, terminator, chunk = chunk.partition(newline)
            is_discarding = not terminator
        text = partial_line + chunk
        *lines, partial_line = text.split(newline)
        if "\ufeff" in text:
            lines = [line.lstrip("\ufeff") for line in lines]
        yield from lines
        if len(partial_line) >= MAX_LINE_LENGTH:
            yield partial_line
            partial_line = ""
            is_discarding = True
    if partial_line:
        yield partial_line.lstrip("\ufeff")
