"""Control characters that one processing step inserts into the text for a later step.

XML 1.0 forbids these characters, and `normalize_text` removes them, so input text does not contain them.
"""

# Marks the position of deleted content, around which punctuation and spaces may need repair.
DELETED = "\x01"
# Marks a boundary: between paragraphs until lines are joined into paragraphs, then between sentences.
BREAK = "\x02"
# Replaces a space that must not become a sentence boundary.
PROTECTED_SPACE = "\x04"
# Replaces visible content that has no plain-text form. It is a pair of delimiters, which may enclose an id.
PLACEHOLDER = "\x05\x05"
# Ends a line of a PDF if the first word of the next line would not have fitted on it.
FULL_LINE = "\x06"
