"""Detects which field of a log has each role: text, user, session, time and count."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from pairs.errors import PairsError

type FieldPath = tuple[str, ...]  # the nested keys from a row to a value

# Matching ignores case and punctuation. For each role except `text`, an earlier name takes precedence at equal depth.
DEFAULT_FIELD_NAMES = {
    "text": ("text", "query", "q", "user_query", "search_term", "search_query", "message", "content", "utterance"),
    "user": ("user", "user_id", "client_id", "uid", "author", "visitor_id", "user_pseudo_id", "username"),
    "session": ("session", "session_id", "conversation_id", "chat_id", "thread_id"),
    "time": ("ts", "timestamp", "time", "created_at", "datetime", "event_time", "event_timestamp"),
    "count": ("count", "popularity", "frequency", "event_count", "search_count", "searches", "total_unique_searches"),
}
_NAMES_BY_ROLE = {role: [name.replace("_", "") for name in names] for role, names in DEFAULT_FIELD_NAMES.items()}
_RARE_TEXT_NAMES = {"searchterms", "search", "querytext", "keyword", "keywords", "term", "prompt", "question", "s", "k"}
_MAX_NESTING_DEPTH = 16
_MAX_SAMPLES_PER_FIELD = 200


class FieldDetector:
    def __init__(self, log_name: str, overrides: Mapping[str, str]) -> None:
        """`overrides` maps roles to user-specified dotted paths. An empty path disables the role."""
        self._log_name, self._overrides, self.row_count = log_name, overrides, 0
        self.samples: dict[FieldPath, list[Any]] = {}  # the first non-null values of each field

    def add_rows(self, rows: Sequence[dict[str, Any]]) -> None:
        self.row_count += len(rows)
        for field, value in (leaf for row in rows for leaf in _iter_leaves(row) if leaf[1] is not None):
            if len(values := self.samples.setdefault(field, [])) < _MAX_SAMPLES_PER_FIELD:
                values.append(value)

    def has_required_fields(self) -> bool:
        has_overrides = all(_find_field(path, self.samples) for path in self._overrides.values() if path)
        return has_overrides and ("text" in self._overrides or bool(self._rank_text_fields()))

    def detect_fields(self) -> dict[str, FieldPath]:
        """Maps each role that the log has to a field path. A chat log has the role `messages` instead of `text`."""
        text_field = self.detect_text_field()
        fields = {"messages" if self._is_chat(text_field) else "text": text_field}
        for role in list(DEFAULT_FIELD_NAMES)[1:]:
            if field := self._detect_metadata_field(role, text_field):
                fields[role] = field
        if (role_field := self._find_sibling(text_field, "role")) and "assistant" in self.samples[role_field]:
            fields["role"] = role_field
        if _normalize_key(text_field[-1]) == "userquery":  # User Behavior Insights (UBI) events duplicate the query
            fields |= {"query_id": (*text_field[:-1], "query_id"), "action": (*text_field[:-1], "action_name")}
        return fields

    def detect_text_field(self) -> FieldPath:
        text_fields = [field for field in self.samples if self._has_text(field)]
        if "text" in self._overrides:
            return self._resolve_override("text", text_fields)
        if self.row_count == 1:
            self._reject_response_envelope()
        for field in self.samples:
            if field[-1] == "action_name" and self._find_sibling(field, "query_id"):
                return (*field[:-1], "user_query")  # a UBI event log, even if no sampled row has `user_query`
        ranks = self._rank_text_fields()
        best_fields = [field for field, rank in ranks.items() if rank == min(ranks.values())]
        if len(best_fields) == 1 and not self._is_status_message(best_fields[0], ranks):
            return best_fields[0]
        raise self._create_ambiguity_error("text", text_fields)

    def _reject_response_envelope(self) -> None:
        """Raises if the log is one API response with nested rows, whose top-level `message` is not the text field."""
        for field, (value, *_) in self.samples.items():
            items = [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
            keys = (path[-1] for item in items for path, _ in _iter_leaves(item))
            if not self._is_chat(field) and any(map(is_text_field_name, keys)):
                hint = f"Extract them, as with: jq -c '.{'.'.join(field)}[]' FILE | pairs mine"
                raise PairsError(f"{self._log_name} is one object, with its rows in {'.'.join(field)!r}. {hint}")

    def _rank_text_fields(self) -> dict[FieldPath, tuple[bool, float, bool]]:
        """A sort key per candidate, lowest best: `user_query`, then shallower fields, then common names."""
        ranks = {}
        for field in filter(self._has_text, self.samples):
            keys = _normalize_path(field)
            if self._is_chat(field):  # `messages` ranks between top-level common and rare names; other chats rank last
                ranks[field] = (True, 1 + len(keys) / 100, False) if keys[-1] == "messages" else (True, 99, True)
            elif is_text_field_name(field[-1]):
                is_rare = keys[-1] in _RARE_TEXT_NAMES
                ranks[field] = (keys[-1] != "userquery", len(keys) + is_rare / 2, is_rare)
        return ranks

    def _is_status_message(self, field: FieldPath, candidates: Iterable[FieldPath]) -> bool:
        """Whether `field` is a near-constant `message`, such as "search done", while another candidate varies."""
        distinct_counts = {candidate: len(set(map(repr, self.samples[candidate]))) for candidate in candidates}
        is_near_constant = distinct_counts[field] <= 5 and max(distinct_counts.values()) > 2 * distinct_counts[field]
        return is_near_constant and _normalize_path(field)[-1] == "message"

    def _detect_metadata_field(self, role: str, text_field: FieldPath) -> FieldPath | None:
        scalar_fields = [field for field, values in self.samples.items() if not isinstance(values[0], list)]
        candidates, ranks = [field for field in scalar_fields if field != text_field], {}
        if role in self._overrides:
            return self._resolve_override(role, candidates) if self._overrides[role] else None
        for field in candidates:
            keys = _normalize_path(field)
            # Outside the objects that enclose the text, `count` and `time` describe the search results.
            encloses_text = keys[:-1] == _normalize_path(text_field)[: len(keys) - 1]
            names = [keys[-1], "".join(keys[-2:])] if encloses_text or role in ("user", "session") else []
            for name in set(names) & set(_NAMES_BY_ROLE[role]):
                ranks[field] = (not encloses_text, len(keys), _NAMES_BY_ROLE[role].index(name))
        best_fields = [field for field, rank in ranks.items() if rank == min(ranks.values())]
        if len({".".join(_normalize_path(field)) for field in best_fields}) > 1:
            raise self._create_ambiguity_error(role, best_fields)
        return best_fields[0] if best_fields else None

    def _resolve_override(self, role: str, fields: list[FieldPath]) -> FieldPath:
        if field := _find_field(path := self._overrides[role], fields):
            return field
        raise PairsError(f"{self._log_name} has no {role} field {path!r}. {_format_choices(role, fields)}")

    def _create_ambiguity_error(self, role: str, fields: list[FieldPath]) -> PairsError:
        return PairsError(f"Cannot detect the {role} field of {self._log_name}. {_format_choices(role, fields)}")

    def _find_sibling(self, field: FieldPath, key: str) -> FieldPath | None:
        return _find_field(".".join((*field[:-1], key)), self.samples)

    def _has_text(self, field: FieldPath) -> bool:
        return any(isinstance(value, str) for value in self.samples[field]) or self._is_chat(field)

    def _is_chat(self, field: FieldPath) -> bool:
        lists = [value for value in self.samples.get(field, []) if isinstance(value, list)]
        return any(isinstance(turn, dict) and "role" in turn for turns in lists for turn in turns)


def is_known_field_name(name: str) -> bool:
    return any(_normalize_path((name,))[-1] in names for names in (_RARE_TEXT_NAMES, *_NAMES_BY_ROLE.values()))


def is_text_field_name(name: str) -> bool:
    return (key := _normalize_path((name,))[-1]) in _NAMES_BY_ROLE["text"] or key in _RARE_TEXT_NAMES


def _find_field(path: str, fields: Iterable[FieldPath]) -> FieldPath | None:
    """Finds the dotted `path` in `fields`. Prefers an exact match, and then a key with dots to nested keys."""
    matches = [field for field in fields if ".".join(field).strip().lower() == path.strip().lower()]
    return min(matches, key=lambda field: (".".join(field) != path, len(field)), default=None)


def _format_choices(role: str, fields: list[FieldPath]) -> str:
    paths = sorted({".".join(field)[:60] for field in fields})
    option = "--field" if role == "text" else f"--{role}-field"
    return f"Choose one with {option}: {', '.join(paths[:30])}." if paths else f"Its rows contain no {role}."


def _normalize_key(key: str) -> str:
    return re.sub(r"[\W_]+", "", key.lower())


def _normalize_path(field: FieldPath) -> list[str]:
    """Splits keys at dots and normalizes them, so `("a", "b")` and `("a.b",)` give the same result."""
    return [_normalize_key(key) for key in ".".join(field).split(".")]


def _iter_leaves(row: dict[str, Any], parent: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    for key, value in row.items():
        if not isinstance(value, dict):
            yield (*parent, key), value
        elif len(parent) + 1 < _MAX_NESTING_DEPTH:
            yield from _iter_leaves(value, (*parent, key))
