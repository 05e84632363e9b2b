"""The bytes, text and lines of an input file, which may be compressed or a zip member."""

import codecs
import os
import re
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import IO, Any

import chardet
import pyarrow as pa

from builder.readers.decoding import MAX_LINE_LENGTH, detect_encoding, split_lines
from builder.support.compression import DECOMPRESSORS, check_compression_ratio, report_corruption
from builder.support.errors import BuilderError

CHUNK_BYTES = 1 << 16
# Limits on a text that is held in memory whole. "War and Peace" has 3 million characters.
MAX_DOCUMENT_LENGTH = 50_000_000
MAX_DOCUMENT_LINES = 1_000_000
# Limit on the total size of the chunks that are over 99% whitespace.
MAX_BLANK_BYTES = 16_000_000

# NUL is the other byte of a whitespace character in UTF-16.
_BLANK_BYTES = b" \t\n\r\v\f\0"
# So much of a compressed file is decompressed ahead, to refuse a decompression bomb before it is parsed.
_PROBE_COMPRESSED_BYTES = 1_000_000
# Hidden files, and the lock files of Microsoft Office.
_HIDDEN_PREFIXES = (".", "~$")
_ZIP_UTF8_FLAG = 0x800


@dataclass(frozen=True)
class InputFile:
    path: Path
    # If `path` is a zip archive: the member's name as `zipfile` reports it, and in its real encoding.
    member: str | None = None
    decoded_member: str = ""

    def __str__(self) -> str:
        return f"{self.decoded_member} in {self.path}" if self.member else str(self.path)

    @cached_property
    def location(self) -> PurePosixPath:
        """The normalized absolute path, in which a zip archive counts as a directory."""
        return get_location(self.path) / self.decoded_member

    @property
    def compression(self) -> str:
        """The compression suffix, such as ".gz", or ""."""
        suffix = self.location.suffix.lower()
        return suffix if suffix in DECOMPRESSORS else ""

    @property
    def name(self) -> str:
        """The file name without the compression suffix."""
        return self.location.stem if self.compression else self.location.name

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    @property
    def is_compressed(self) -> bool:
        return bool(self.member or self.compression)

    @cached_property
    def encoding(self) -> str:
        return detect_encoding(self, self.read_text_bytes())

    def read_bytes(self) -> Iterator[bytes]:
        """Yield the decompressed content in chunks, within the limit on the compression ratio."""
        if self.is_compressed:
            for _, compressed_bytes in self._decompress():
                if compressed_bytes > _PROBE_COMPRESSED_BYTES:
                    break
        for chunk, _ in self._decompress():
            yield chunk

    def read_text_bytes(self) -> Iterator[bytes]:
        """Yield the chunks of a file in a text format, within MAX_BLANK_BYTES too."""
        blank_bytes = 0
        for chunk in self.read_bytes():
            if 100 * len(chunk.translate(None, _BLANK_BYTES)) < len(chunk):
                blank_bytes += len(chunk)
            if blank_bytes > MAX_BLANK_BYTES:
                raise BuilderError(
                    f"{self} exceeds the limit of {MAX_BLANK_BYTES // 10**6} MB of blank lines and "
                    "whitespace. Remove them, or check that it is the right file."
                )
            yield chunk

    def read_text_chunks(self) -> Iterator[str]:
        """Yield the decoded content in chunks. An invalid byte is an error."""
        decoder = codecs.getincrementaldecoder(self.encoding)()
        line_number = 1
        try:
            for chunk in self.read_text_bytes():
                text = decoder.decode(chunk)
                line_number += text.count("\n")
                yield text
            yield decoder.decode(b"", final=True)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line_number += error.object.count(b"\n", 0, error.start)
            raise BuilderError(
                f"{self}, line {line_number:,}, is not UTF-8 text. Save the file as UTF-8."
            ) from error

    def read_lines(self) -> Iterator[str]:
        """Yield the lines without their terminator, which is LF, or CR if the file starts with no LF.

        Splitting at a lone CR or at U+2028 as well would misalign every later pair.
        """
        chunks = self.read_text_chunks()
        first_chunks = list(islice(chunks, MAX_LINE_LENGTH // CHUNK_BYTES + 1))
        prefix = "".join(first_chunks)
        newline = "\r" if "\r" in prefix and "\n" not in prefix else "\n"
        for line_number, line in enumerate(split_lines(chain(first_chunks, chunks), newline), 1):
            if len(line) >= MAX_LINE_LENGTH:
                raise BuilderError(
                    f"{self}, line {line_number:,}, reaches the limit of {MAX_LINE_LENGTH:,} characters. "
                    "Put each sentence on its own line."
                )
            yield line

    def read_text(self) -> str:
        """Return the whole text, with LF line endings and no byte order marks."""
        chunks = []
        length = 0
        for chunk in self.read_text_chunks():
            length += len(chunk)
            check_document_size(self, length)
            chunks.append(chunk)
        text = "".join(chunks).replace("\r\n", "\n").replace("\r", "\n")
        return re.sub("(?m)^\ufeff+", "", text)

    @contextmanager
    def open_seekable(self) -> Iterator[IO[bytes]]:
        """Open the content for random access. Compressed content is copied to a temporary file."""
        with tempfile.TemporaryFile() if self.is_compressed else self.path.open("rb") as stream:
            if self.is_compressed:
                stream.writelines(self.read_bytes())
                stream.seek(0)
            yield stream

    def _decompress(self) -> Iterator[tuple[bytes, int]]:
        """Yield each chunk of content with the number of bytes read from disk so far."""
        with ExitStack() as stack:
            disk_stream = stack.enter_context(self.path.open("rb"))
            stack.enter_context(report_corruption(self, pa.ArrowException, UnicodeDecodeError))
            stream: Any = disk_stream
            if self.member:
                stream = stack.enter_context(open_zip_member(zipfile.ZipFile(stream), self.member, self))
            start_offset = disk_stream.tell()
            if self.compression:
                stream = stack.enter_context(DECOMPRESSORS[self.compression](stream))
            content_bytes = 0
            while chunk := stream.read(CHUNK_BYTES):
                content_bytes += len(chunk)
                compressed_bytes = disk_stream.tell() - start_offset
                check_compression_ratio(self, content_bytes, compressed_bytes)
                yield chunk, compressed_bytes


def get_location(path: Path) -> PurePosixPath:
    """Return the absolute path without ".." components. Symbolic links keep their own names."""
    return PurePosixPath(Path(os.path.normpath(path.absolute())).as_posix())


def check_document_size(file: InputFile, length: int, line_count: int = 0) -> None:
    if length > MAX_DOCUMENT_LENGTH:
        limit = f"{MAX_DOCUMENT_LENGTH:,} characters"
    elif line_count > MAX_DOCUMENT_LINES:
        limit = f"{MAX_DOCUMENT_LINES:,} lines"
    else:
        return
    raise BuilderError(f"{file} exceeds the limit of {limit} for one document. Split it into several files.")


def check_path_encoding(path: Path) -> None:
    """Refuse a path with bytes that are not UTF-8: JSON, Arrow and DuckDB cannot represent it."""
    for spelling in (str(path), os.path.realpath(path)):
        if re.search("[\ud800-\udfff]", spelling):
            escaped = os.fsencode(spelling).decode("utf-8", "backslashreplace")
            raise BuilderError(f"The path {escaped} is not valid UTF-8. Rename the file or directory.")


def require_file(path: Path) -> InputFile:
    check_path_encoding(path)
    if not path.is_file():
        raise BuilderError(f"There is no file {path}. Check its name.")
    return InputFile(path)


def list_files(path: Path) -> list[InputFile]:
    """Return the file at `path`, or the files at any depth of a directory or zip, except hidden ones."""
    if path.is_dir():
        check_path_encoding(path)
        children = (child for child in sorted(path.iterdir()) if not child.name.startswith(_HIDDEN_PREFIXES))
        return [file for child in children for file in list_files(child)]
    if require_file(path).suffix != ".zip":
        return [InputFile(path)]
    return [file for file in _list_zip_members(path) if not file.name.startswith(_HIDDEN_PREFIXES)]


def open_zip_member(archive: zipfile.ZipFile, member: str, file: InputFile) -> IO[bytes]:
    """Open `member`, unless its declared size exceeds the limit. `file` is for the error message."""
    entry = archive.getinfo(member)
    check_compression_ratio(file, entry.file_size, entry.compress_size)
    try:
        return archive.open(member)
    except RuntimeError as error:
        # The member is encrypted, or uses a method that Python lacks, such as the Deflate64 of Windows.
        raise BuilderError(f"Cannot decompress {file}: {error}. Unzip it and pass the files.") from error


def _list_zip_members(path: Path) -> list[InputFile]:
    try:
        with path.open("rb") as stream, report_corruption(path), zipfile.ZipFile(stream) as archive:
            entries = [entry for entry in archive.infolist() if not entry.filename.endswith("/")]
    except UnicodeDecodeError as error:
        escaped = error.object.decode("utf-8", "backslashreplace")
        raise BuilderError(
            f"The name {escaped} in {path} is not valid UTF-8. Unzip the archive and rename that file."
        ) from error
    entries.sort(key=lambda entry: entry.filename)
    members = [InputFile(path, entry.filename, _decode_member_name(entry)) for entry in entries]
    for name, count in Counter(member.decoded_member for member in members).items():
        if count > 1:
            raise BuilderError(f"{path} has {count} members named {name}. Create it with distinct names.")
    return members


def _decode_member_name(entry: zipfile.ZipInfo) -> str:
    """Return the member's relative path. Windows stores it in the OEM code page; `zipfile` assumes cp437."""
    name = entry.filename
    if not (name.isascii() or entry.flag_bits & _ZIP_UTF8_FLAG):
        raw_name = name.encode("cp437", "ignore")
        # From Python 3.12, `zipfile` may take the name from a Unicode extra field, without that flag.
        if len(raw_name) == len(name):
            candidates = ["utf-8", "cp866", "cp437"]
            detected = chardet.detect(raw_name, include_encodings=candidates, no_match_encoding="cp437")
            name = raw_name.decode(detected["encoding"] or "cp437", "replace")
    return "/".join(part for part in name.split("/") if part not in ("", ".", ".."))
