"""The estimate of the disk space that a build needs."""

from builder.support.filesystem import describe_disk_shortage, measure_directory_size
from builder.support.progress import log_message
from builder.support.work_directory import WorkDirectory
from builder.wiki.dumps.layouts import DumpPart, Dumps

# The extracted pages and the encodings take about this many times the smaller wiki's compressed dump.
_WORK_BYTES_PER_DUMP_BYTE = 150
_XML_COMPRESSION_RATIO = 8


def warn_of_disk_shortage(dumps: Dumps, work: WorkDirectory) -> None:
    """The size is an estimate, so a shortage does not stop the build."""
    dump_bytes = min(sum(map(_estimate_compressed_size, parts)) for parts in (dumps.source, dumps.target))
    stored_bytes = sum(map(measure_directory_size, work.path.glob("*.stage")))
    if shortage := describe_disk_shortage(work.path, _WORK_BYTES_PER_DUMP_BYTE * dump_bytes - stored_bytes):
        log_message(
            f"Warning: this build may need about {shortage}. Free some space or give --work another "
            "directory. If the disk fills up, the same command resumes."
        )


def _estimate_compressed_size(part: DumpPart) -> int:
    size = part.xml_path.stat().st_size
    return size // _XML_COMPRESSION_RATIO if part.xml_path.suffix == ".xml" else size
