"""Writers of input files, and the reader under test. The sentences are model-written."""

import io

import pyarrow as pa
import pyarrow.parquet as pq

from builder.languages import load_profile
from builder.readers.documents import FilePair, read_document_pair
from builder.readers.input_file import InputFile
from builder.readers.sources import find_sources
from builder.recipes.bitext import load_filter_recipe
from builder.text.normalization import normalize_text
from builder.text.segmentation import DocumentSegmenter
from testbed.documents import build_zip

RECIPE = load_filter_recipe("en-az")
PAIRS = [
    ("The river is very wide.", "Çay çox genişdir."),
    ('She said, "Come tomorrow".', 'O dedi: "Sabah gəl".'),
    ("We bought 3 apples & a pear.", "Biz 3 alma və bir armud aldıq."),
]
EN = "".join(f"{english}\n" for english, _ in PAIRS)
AZ = "".join(f"{azerbaijani}\n" for _, azerbaijani in PAIRS)
TSV = "".join(f"{english}\t{azerbaijani}\n" for english, azerbaijani in PAIRS)


def write_files(directory, content_by_name):
    """Write each str as UTF-8 and each bytes object unchanged. Return the paths."""
    for name, content in content_by_name.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [directory / name for name in content_by_name]


def read_corpora(paths, recipe=RECIPE, separator=None):
    """Return (source name, source text, target text) for each non-empty pair, normalized as in the pool."""
    rows = (
        (source.name, normalize_text(source_text), normalize_text(target_text))
        for source in find_sources(paths, recipe.languages, separator)
        for source_text, target_text in source.read_pairs(recipe.languages, separator)
    )
    return [row for row in rows if any(row[1:])]


def read_sentences(path, language_code="ru"):
    """Return the sentences that `align` reads from the document at `path`."""
    segmenter = DocumentSegmenter(load_profile(language_code))
    source, _ = read_document_pair(FilePair("", InputFile(path), InputFile(path)), [segmenter, segmenter])
    return source.document.sentences


def build_parquet(**columns):
    buffer = io.BytesIO()
    pq.write_table(pa.table(columns), buffer, store_schema=False)
    return buffer.getvalue()


def build_xlsx(text_by_cell, shared_string=""):
    """Return a one-sheet workbook. A cell whose text is None refers to `shared_string`."""
    cells = (
        f'<c r="{cell}" t="s"><v>0</v></c>'
        if text is None
        else f'<c r="{cell}" t="inlineStr"><is><t>{text}</t></is></c>'
        for cell, text in text_by_cell.items()
    )
    rows = "".join(f"<row>{cell}</row>" for cell in cells)
    namespace = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    relationship = '<Relationships><Relationship Id="r" Type="{}" Target="{}"/></Relationships>'
    return build_zip(
        {
            "_rels/.rels": relationship.format(f"{namespace}/officeDocument", "xl/workbook.xml"),
            "xl/workbook.xml": f'<workbook xmlns:r="{namespace}"><sheets>'
            '<sheet name="S" sheetId="1" r:id="r"/></sheets></workbook>',
            "xl/_rels/workbook.xml.rels": relationship.format(f"{namespace}/worksheet", "worksheets/s.xml"),
            "xl/sharedStrings.xml": f"<sst><si><t>{shared_string}</t></si></sst>",
            "xl/worksheets/s.xml": f"<worksheet><sheetData>{rows}</sheetData></worksheet>",
        }
    )


def build_ods(rows):
    """Return a one-sheet workbook. Each row is (repeat count, [(repeat count, text or None), ...])."""
    xml = ""
    for row_count, cells in rows:
        xml += f'<table:table-row table:number-rows-repeated="{row_count}">'
        for cell_count, text in cells:
            content = f' office:value-type="string"><text:p>{text}</text:p>' if text else ">"
            xml += (
                f'<table:table-cell table:number-columns-repeated="{cell_count}"{content}</table:table-cell>'
            )
        xml += "</table:table-row>"
    return build_zip(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": f'<office:spreadsheet><table:table table:name="S">{xml}</table:table>'
            "</office:spreadsheet>",
        }
    )
