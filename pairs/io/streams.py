"""Streams a plain or compressed text file as UTF-8 chunks, and marks invalid bytes so that readers can count them."""

import codecs
import gzip
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pairs.errors import PairsError

INVALID_MARKER = "\udcff"  # a lone surrogate, which no valid text contains
MARK_INVALID = "pairs.mark"  # the name of the codec error handler that decodes invalid bytes as `INVALID_MARKER`
ENCODING_HINT = "Save it as UTF-8, or name its encoding with --encoding, such as cp1252, gbk or utf-16."
HEAD_BYTES = 1 << 18  # the length of the file prefix that format detection reads
MAX_COMPRESSION_RATIO = 250  # guards against decompression bombs; real logs stay under 100
MIN_RATIO_CHECK_BYTES = 128 << 20  # `MAX_COMPRESSION_RATIO` applies only after this many decompressed bytes
_MAX_CHUNK_BYTES = 1 << 20
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {  # by magic number
    b"\x1f\x8b": gzip.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
    b"\x50\x2a\x4d\x18": zstd.open,  # the skippable frame that pzstd starts with
}
_UNSUPPORTED_FORMATS_BY_MAGIC = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\xfd7zXZ": "an xz archive",
    b"BZh91AY": "a bzip2 archive",
    b"\x1f\x8b": "compressed twice",
    b"PAR1": "compressed Parquet",
}

codecs.register_error(MARK_INVALID, lambda error: (INVALID_MARKER, error.end))


def validate_encoding(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except LookupError as error:
        raise PairsError(f"There is no encoding {encoding!r}. Try utf-8, cp1252, gbk or utf-16.") from error
    return codecs.lookup(encoding).name  # the canonical name


def create_encoding_error(location: str, encoding: str, cause: UnicodeError | None = None) -> PairsError:
    return PairsError(f"{location} is not {encoding.upper()} text{f': {cause}' if cause else ''}. {ENCODING_HINT}")


class TruncatedFileError(PairsError):
    """The file ends prematurely. All lines before `line_number` have been yielded."""

    line_number = 1


@dataclass(frozen=True)
class TextFile:
    path: Path
    name: str  # shown in messages; differs from `path` if `path` is a temporary copy of stdin or of a pipe
    encoding: str

    def is_parquet(self) -> bool:
        with self.path.open("rb") as file:
            return file.read(4) == b"PAR1"

    def has_suffix(self, *suffixes: str) -> bool:
        """Ignores rotation and compression suffixes, as in `a.csv.1.gz` and `a.csv-20240131`."""
        extensions = [suffix for suffix in Path(self.name.lower()).suffixes if suffix not in (".gz", ".zst", ".zstd")]
        return next((part for part in reversed(extensions) if not part[1:].isdigit()), "").split("-")[0] in suffixes

    def read_head(self) -> str:
        """About the first `HEAD_BYTES` of the text, for format detection."""
        data = b""
        with suppress(TruncatedFileError):
            for chunk in self.iter_chunks(HEAD_BYTES):
                if len(data := data + chunk) >= HEAD_BYTES:
                    break
        kind = next((kind for magic, kind in _UNSUPPORTED_FORMATS_BY_MAGIC.items() if data.startswith(magic)), None)
        if kind := kind or ("a tar archive" if data.startswith(b"ustar", 257) else None):
            raise PairsError(f"{self.name} is {kind}. Extract it or save it as CSV; only gzip and zstd are supported.")
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or 5 * data.strip(b"\0").count(0) > len(data):
            raise create_encoding_error(self.name, self.encoding)  # text with over 20% NUL bytes is probably UTF-16
        return data.decode(errors="replace")

    def iter_chunks(self, chunk_bytes: int = _MAX_CHUNK_BYTES) -> Iterator[bytes]:
        """Yields the text in UTF-8, without a byte order mark, and with all line endings converted to LF."""
        chunks = self._iter_decompressed_chunks(min(chunk_bytes, _MAX_CHUNK_BYTES))
        if validate_encoding(self.encoding) != "utf-8":
            texts = codecs.iterdecode(chunks, self.encoding, MARK_INVALID)
            chunks = (text.encode(errors="surrogateescape") for text in texts)
        skipped_prefix = codecs.BOM_UTF8
        try:
            for chunk in chunks:
                chunk = chunk.removeprefix(skipped_prefix)
                skipped_prefix = b"\n" if chunk.endswith(b"\r") else b""  # a CRLF may span two chunks
                yield chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in chunk else chunk
        except UnicodeError as error:  # UTF-16 without a byte order mark
            raise create_encoding_error(self.name, self.encoding, error) from error

    def _iter_decompressed_chunks(self, chunk_bytes: int) -> Iterator[bytes]:
        with self.path.open("rb") as raw_file:
            opener = next((_DECOMPRESSORS[key] for key in _DECOMPRESSORS if raw_file.peek(4).startswith(key)), None)
            file, total_bytes = opener(raw_file) if opener else raw_file, 0
            try:
                while chunk := file.read1(chunk_bytes):  # `read` would discard the last data of a truncated archive
                    total_bytes += len(chunk)
                    if total_bytes > max(MIN_RATIO_CHECK_BYTES, MAX_COMPRESSION_RATIO * raw_file.tell()):
                        problem = f"decompresses to over {MAX_COMPRESSION_RATIO} times its size"
                        raise PairsError(f"{self.name} {problem}. Decompress it first to read it anyway.")
                    yield chunk
            except EOFError as error:
                raise TruncatedFileError(f"{self.name} is truncated. Copy it again.") from error
            except (gzip.BadGzipFile, zlib.error, zstd.ZstdError) as error:
                raise PairsError(f"{self.name} is a corrupt archive ({error}). Copy it again.") from error
