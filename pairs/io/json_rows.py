"""Parses JSON lines, and converts JSON arrays and pretty-printed objects to JSON lines."""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from pairs.errors import PairsError
from pairs.io.lines import MAX_LINE_BYTES, create_line_length_error
from pairs.io.row_errors import RowError
from pairs.io.streams import TextFile, TruncatedFileError

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_DOCUMENT_PATTERN = re.compile(r'\s*(\[\s*([{"]|\]\s*$)|\{[ \t]*\n\s*")')  # an array, or pretty-printed objects
_SEPARATOR_PATTERN = re.compile(r"[\s,\[\]]*")
_DECODER = json.JSONDecoder(strict=False)
_MAX_LITERAL_LENGTH = 10  # an error this close to the end of the buffer may be an incomplete literal or escape


def is_json_document(head: str) -> bool:
    return _DOCUMENT_PATTERN.match(head) is not None


def parse_json_row(line: bytes) -> dict[str, Any] | RowError:
    try:
        row = _DECODER.decode(line.decode().lstrip("\ufeff\0").rstrip().removesuffix(","))
    except UnicodeDecodeError:
        return RowError.INVALID_ENCODING
    except RecursionError:
        return RowError.NESTING_TOO_DEEP
    except ValueError:
        return RowError.INVALID_JSON
    return row if isinstance(row, dict) else RowError.NOT_AN_OBJECT


def convert_to_jsonl(file: TextFile) -> Iterator[bytes]:
    """Yields JSONL with each item at its line number in `file`, or on the next unused line if that one is used."""
    buffer, input_line, output_line, unparsed_length, depth = "", 1, 1, 0, 0
    for chunk in chain(codecs.iterdecode(file.iter_chunks(), "utf-8", "surrogateescape"), [""]):
        buffer += chunk
        if chunk and len(buffer) < min(2 * unparsed_length, MAX_LINE_BYTES):
            continue  # retry only when the buffer has doubled, so that a long item takes linear time
        output, offset = [], 0
        while (separator := _SEPARATOR_PATTERN.match(buffer, offset)) is not None:
            offset, input_line = separator.end(), input_line + separator[0].count("\n")
            depth += separator[0].count("[") - separator[0].count("]")
            if (item := _extract_item(buffer, offset, file.name, max(output_line, input_line))) is None:
                break
            row = f'{{"text": {item}}}' if item.startswith('"') else item  # a bare string is the text
            output.append("\n" * (input_line - output_line) + row.replace("\n", " ") + "\n")
            output_line = max(output_line, input_line) + 1
            offset, input_line = offset + len(item), input_line + item.count("\n")
        yield "".join(output).encode(errors="surrogateescape")
        if (unparsed_length := len(buffer := buffer[offset:])) > MAX_LINE_BYTES:
            raise create_line_length_error(f"{file.name}:{max(output_line, input_line)}")
    if buffer or depth > 0:
        raise TruncatedFileError(f"{file.name} is truncated. Copy it again.")


def _extract_item(buffer: str, start: int, file_name: str, line_number: int) -> str | None:
    """The source text of the JSON value at `start`, or None if the value is incomplete."""
    try:
        return buffer[start : _DECODER.raw_decode(buffer, start)[1]]
    except json.JSONDecodeError as error:
        if error.pos >= len(buffer) - _MAX_LITERAL_LENGTH or error.msg.startswith("Unterminated string"):
            return None
        reason = f"{RowError.INVALID_JSON} ({error.msg})"
    except ValueError:  # an integer with thousands of digits
        reason = RowError.INVALID_JSON
    except RecursionError:
        reason = RowError.NESTING_TOO_DEEP
    location = f"{file_name}:{line_number}"
    raise PairsError(f"The item at {location} is {reason}, so the rest cannot be read. Correct or remove it.")
