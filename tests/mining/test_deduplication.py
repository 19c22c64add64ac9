import json

import polars as pl
import pytest

import pairs

SYSTEM_MESSAGE = {"role": "system", "content": "rules"}


def build_chat(*turns):
    roles = ["user", "assistant"] * len(turns)
    return {
        "messages": [
            SYSTEM_MESSAGE,
            *({"role": role, "content": turn} for role, turn in zip(roles, turns, strict=False)),
        ]
    }


def test_resent_chat_turns_count_once(count_log_words, write_log):
    parts = [{"type": "text", "text": 'two "a"'}, {"type": "image_url", "image_url": {"url": "picture"}}]
    requests = [
        build_chat("one"),
        build_chat("one"),
        build_chat("one", "reply", parts),
        build_chat("one", "reply", parts, "reply", "three"),
    ]
    expected = {"one": 2, "two": 1, "a": 1, "three": 1}
    assert count_log_words(write_log(requests)) == expected
    assert count_log_words(write_log(requests[::-1])) == expected
    assert count_log_words(write_log(requests[:3]), write_log(requests[3:])) == expected


def test_truncated_chat_history_counts_each_turn_once(count_log_words, write_log):
    turns = ["one", "first", "two", "second", "three", "third", "four", "fourth", "five"]
    requests = [build_chat(*turns[max(end - 5, 0) : end]) for end in (1, 3, 5, 7, 9)]
    assert count_log_words(write_log(requests)) == dict.fromkeys(turns[::2], 1)


def test_complete_conversations_with_equal_prefix_all_count(count_log_words, write_log, tmp_path):
    chats = [build_chat("hello", "reply", "one", "reply"), build_chat("hello", "reply", "two", "reply")]
    pl.DataFrame(chats).write_parquet(tmp_path / "chats.parquet")
    (tmp_path / "malformed.jsonl").write_text(write_log(chats * 5).read_text() + "{")
    assert (
        count_log_words(write_log(chats))
        == count_log_words(tmp_path / "chats.parquet")
        == {"hello": 2, "one": 1, "two": 1}
    )
    assert count_log_words(tmp_path / "malformed.jsonl") == {"hello": 10, "one": 5, "two": 5}


def test_message_rows_count_only_user_turns(count_log_words, write_log):
    assert count_log_words(write_log(build_chat("one", "reply", "two")["messages"])) == {"one": 1, "two": 1}


def test_ubi_events_do_not_recount_query(count_log_words, write_log):
    queries = [{"_source": {"user_query": "hose", "query": "dsl", "query_id": n, "client_id": "c"}} for n in "ab"]
    typed = {"a": "hose", "c": "drill"}
    events = [{"action_name": "click", "query_id": n, "user_query": typed[n], "message": "clicked"} for n in "aacc"]
    events_without_query = [{"action_name": "click", "query_id": "a", "message": "clicked"}]
    assert count_log_words(write_log(events), write_log(queries), write_log(events_without_query)) == {
        "hose": 2,
        "drill": 1,
    }


@pytest.mark.parametrize(
    "format_line",
    [
        lambda shard, phase, source: json.dumps(
            {
                "log.logger": f"index.search.slowlog.{phase}",
                "elasticsearch.slowlog.message": f"[shop][{shard}]",
                "elasticsearch.slowlog.source": source.replace('"', '\\"'),
            }
        ),
        lambda shard, phase, source: (
            f"[2024-01-31T09:30:00,123][WARN ][i.s.s.{phase}] [node] [shop][{shard}] took[1s], source[{source}], id[],"
        ),
    ],
    ids=["json", "text"],
)
def test_slow_query_counts_once_across_shards(count_log_words, tmp_path, format_line):
    hose = {"bool": {"must": [{"match": {"title": {"query": "hose"}}}], "filter": {"match": {"shop": "north"}}}}
    sources = [json.dumps({"query": query}) for query in (hose, hose, {"multi_match": {"query": "drill"}})]
    lines = [
        format_line(shard, phase, source) for source in sources for shard in range(3) for phase in ("query", "fetch")
    ]
    (tmp_path / "slow.log").write_text("\n".join(lines))
    assert count_log_words(tmp_path / "slow.log") == {"hose": 2, "drill": 1}


def test_duplicates_are_found_across_blocks_and_partitions(write_log, tmp_path):
    conversations = [[f"one {n}", "reply", f"two {n}", "reply", f"three {n}"] for n in range(100)]
    log = write_log([build_chat(*turns[:end]) for end in (1, 3, 5) for turns in conversations])
    summary = pairs.mine(log, tmp_path, memory="0.1MB")
    assert (summary["lines"], summary["skipped"]) == (300, {"a duplicate of another row": 300})
