"""The spoken text of SubRip, WebVTT and SubStation Alpha subtitles."""

import re

import pysubs2

from builder.readers.input_file import InputFile, check_document_size
from builder.support.errors import BuilderError
from builder.text.sentence_splitter import ends_sentence

# After a longer pause, a cue continues a sentence only if it starts in lowercase.
_MAX_PAUSE_MILLISECONDS = 2000
# Without final punctuation in this fraction of the lines, its absence does not show that a sentence goes on.
_MIN_PUNCTUATED_FRACTION = 0.25
# A sound description, a music note, or a WebVTT timestamp or voice tag.
_NON_SPEECH = re.compile(r"\[[^\[\]]*\]|^\([^()]*\)|[♪♫]|</?[\w.:]+(?: [^<>]*)?>")
_SPEAKER_DASH = re.compile(r"[-–—]\s*(?=\D)")
_LEADING_ELLIPSIS = re.compile(r"(?:\.\.\.|…)\s*")
# A WebVTT comment or style block, or the identifier line of a cue.
_CUE_METADATA = re.compile(r"(?<=\n\n)(?:(?:NOTE|STYLE|REGION)\b(?:.+\n?|\n)(?:.+\n?)*|.+\n(?=.*-->))")


def read_subtitle_lines(file: InputFile) -> list[str]:
    """Return a line for each speaker's turn or sentence. The cues of one sentence are joined."""
    cues = [
        (cue, [line for line in map(_remove_non_speech, cue.plaintext.split("\n")) if line])
        for cue in _parse_cues(file)
    ]
    last_lines = [lines[-1] for _, lines in cues if lines]
    is_punctuated = sum(map(ends_sentence, last_lines)) >= _MIN_PUNCTUATED_FRACTION * len(last_lines)
    turns: list[list[str]] = []
    previous_end = 0
    for cue, lines in cues:
        follows_closely = is_punctuated and cue.start - previous_end <= _MAX_PAUSE_MILLISECONDS
        previous_end = cue.end
        for line_index, line in enumerate(lines):
            if dash := _SPEAKER_DASH.match(line):
                turns.append([line[dash.end() :]])
            elif not turns:
                turns.append([line])
            elif (ellipsis := _LEADING_ELLIPSIS.match(line)) and not line[ellipsis.end() :][:1].isupper():
                turns[-1][-1] = turns[-1][-1].rstrip(".…")
                turns[-1].append(line[ellipsis.end() :])
            elif line_index or (follows_closely and not ends_sentence(turns[-1][-1])):
                turns[-1].append(line)
            else:
                turns.append([line])
    return [" ".join(turn) for turn in turns]


def _remove_non_speech(line: str) -> str:
    return _NON_SPEECH.sub("", line).strip()


def _parse_cues(file: InputFile) -> list[pysubs2.SSAEvent]:
    text = file.read_text()
    check_document_size(file, len(text), text.count("\n"))
    if not text.strip():
        return []
    if text.lstrip().startswith("WEBVTT"):
        text = _CUE_METADATA.sub("", text)
    try:
        subtitles = pysubs2.SSAFile.from_string(text)
    except (pysubs2.Pysubs2Error, ValueError, LookupError, TypeError) as error:
        raise BuilderError(
            f"{file} is not a valid subtitle file ({error}). Save it again as .srt."
        ) from error
    return [cue for cue in sorted(subtitles, key=lambda cue: cue.start) if cue.is_text]
