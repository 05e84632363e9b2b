"""Functions that corrupt a file's content as a crash or a failing disk would, by name."""

CORRUPTIONS = {
    "empty": lambda data: b"",
    "cut in half": lambda data: data[: len(data) // 2],
    "lacks its end": lambda data: data[:-20],
    "ends in zeros": lambda data: data[:-300].ljust(len(data), b"\0"),
    "another file": lambda data: b"<html>" * 999,
}
