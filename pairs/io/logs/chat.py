"""Extracts the user turns from chat logs with `messages` lists."""

import json

import polars as pl

from pairs.io.row_errors import RowError, flag_rows

MESSAGES_DTYPE = pl.List(pl.Struct({"role": pl.String, "content": pl.String}))  # multipart `content` is JSON text
USER_ROLES = ["user", "human", "customer"]
NON_USER_ROLES = ["assistant", "system", "developer", "tool", "function", "bot", "model"]


def extract_user_turns(rows: pl.DataFrame) -> pl.DataFrame:
    """Replaces `messages` by one row per user turn, with `text` and 0-based `turn` (null if there is none).

    A request resends earlier turns, so `key` ignores the turn index, and `is_resent` marks all but the last user turn.
    """
    line, content, role = pl.col("line"), pl.col("content"), pl.col("role").str.strip_chars().str.to_lowercase()
    turns = rows.select("line", "messages").explode("messages", empty_as_null=False).unnest("messages")
    turns = turns.filter(~role.is_in(["system", "developer"]))  # so that `previous_hash` ignores system prompts
    # polars parses a lone surrogate as NUL.
    turns = turns.with_columns(content.str.replace_all("\0", "", literal=True), has_nul=content.str.contains("\0"))
    previous_hash = pl.when(line == line.shift()).then(content.shift().hash())
    turns = turns.with_columns(previous_hash=previous_hash).filter(role.is_in(USER_ROLES))
    multipart = turns["content"].filter(turns["content"].str.starts_with('[{"')).unique()
    text = content.replace(multipart, pl.Series(map(_join_text_parts, multipart), dtype=pl.String))
    turns = turns.select("line", "previous_hash", "has_nul", text=text).filter(pl.col("text").str.contains(r"\S"))
    turns = turns.with_columns(turn=pl.int_range(pl.len()).over("line"), is_resent=line.eq_missing(line.shift(-1)))
    key = pl.when(pl.col("text").is_not_null()).then(pl.struct("user", "session", "previous_hash", "text").hash())
    rows = rows.drop("messages").join(turns, on="line", how="left", maintain_order="left_right")
    return rows.with_columns(key=key, error=pl.coalesce("error", flag_rows(pl.col("has_nul"), RowError.LONE_SURROGATE)))


def _join_text_parts(content: str) -> str:
    try:
        parts = json.loads(content, strict=False)
    except ValueError, RecursionError:  # a plain message that only starts like JSON
        return content
    texts = [part.get("text") for part in parts if isinstance(part, dict)]
    return " ".join(text for text in texts if isinstance(text, str)).encode(errors="ignore").decode()
