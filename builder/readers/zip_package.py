"""The parts of a document that is a zip archive: .docx, .odt or EPUB."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from builder.readers.input_file import CHUNK_BYTES, InputFile, open_zip_member
from builder.readers.xml_stream import XmlHandler, parse_xml
from builder.support.compression import report_corruption
from builder.support.errors import BuilderError

# For all parts that are read. Images do not count: they are never read.
MAX_XML_BYTES = 200_000_000


class ZipPackage:
    def __init__(self, file: InputFile, archive: zipfile.ZipFile) -> None:
        self.part_names = set(archive.namelist())
        self._file = file
        self._archive = archive
        self._read_bytes = 0

    def read_chunks(self, part: str) -> Iterator[bytes]:
        self._read_bytes += self._archive.getinfo(part).file_size
        if self._read_bytes > MAX_XML_BYTES:
            raise BuilderError(
                f"{self._file} exceeds the limit of {MAX_XML_BYTES // 10**6} MB of XML in one document. "
                "Save it as .txt, or split it into several files."
            )
        with open_zip_member(self._archive, part, self._file) as stream:
            yield from iter(partial(stream.read, CHUNK_BYTES), b"")

    def parse_part(self, part: str, handler: XmlHandler) -> None:
        """Element and attribute names reach `handler` as "NAMESPACE LOCAL_NAME"."""
        for _ in parse_xml(self._file, self.read_chunks(part), handler, namespace_separator=" "):
            pass

    def list_elements(self, part: str) -> list[tuple[str, dict[str, str]]]:
        """Return the local name and the attributes of each element of `part`, in document order."""
        handler = _ElementLister()
        self.parse_part(part, handler)
        return handler.elements


@contextmanager
def open_package(file: InputFile) -> Iterator[ZipPackage]:
    with (
        file.open_seekable() as stream,
        report_corruption(file, KeyError, NotImplementedError, UnicodeDecodeError),
        zipfile.ZipFile(stream) as archive,
    ):
        yield ZipPackage(file, archive)


def strip_namespaces(attributes: dict[str, str]) -> dict[str, str]:
    return {name.rpartition(" ")[2]: value for name, value in attributes.items()}


class _ElementLister:
    def __init__(self) -> None:
        self.elements: list[tuple[str, dict[str, str]]] = []

    def start_element(self, name: str, attributes: dict[str, str]) -> None:
        self.elements.append((name.rpartition(" ")[2], strip_namespaces(attributes)))

    def end_element(self, name: str) -> None:
        pass

    def add_text(self, text: str) -> None:
        pass
