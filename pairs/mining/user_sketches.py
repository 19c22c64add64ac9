"""Linear counting of distinct users: each user sets one bit of a 64-bit sketch, and sketches merge by OR."""

import polars as pl

_SKETCH_BITS = 64
_ANONYMOUS_SKETCH = 2**_SKETCH_BITS - 1  # a line without a user or session may come from any user
_MAX_SUPPORT_PER_USER = 2  # occurrences, chosen by hand
MIN_SUPPORT = _MAX_SUPPORT_PER_USER + 1  # one user alone cannot reach this support


def hash_user() -> pl.Expr:
    """The hash of each line's `user`, or else of its `session`. Null if both are empty."""
    user = pl.coalesce(pl.when(pl.col(name) != "").then(pl.col(name)) for name in ("user", "session"))
    return pl.when(user.is_not_null()).then(user.hash())


def get_user_bit(user_hash: pl.Expr) -> pl.Expr:
    """The sketch of a single user, or `_ANONYMOUS_SKETCH` if `user_hash` is null."""
    return pl.lit(2, pl.UInt64).pow(user_hash % _SKETCH_BITS).fill_null(_ANONYMOUS_SKETCH)


def estimate_user_count(user_sketch: pl.Expr) -> pl.Expr:
    """The user count, corrected for hash collisions. It is infinite for a full sketch (a few hundred users)."""
    return (-_SKETCH_BITS * (1 - user_sketch.bitwise_count_ones() / _SKETCH_BITS).log()).round()


def count_users() -> pl.Expr:
    """Aggregates to the larger of two counts: the bits that identified users set, and the distinct anonymous `text`."""
    is_anonymous = pl.col("user_sketch") == _ANONYMOUS_SKETCH
    identified_count = pl.col("user_sketch").filter(~is_anonymous).bitwise_or().bitwise_count_ones()
    return pl.max_horizontal(identified_count, pl.col("text").filter(is_anonymous).n_unique())


def count_row_users(user_sketch: pl.Expr) -> pl.Expr:
    """A lower bound of one row's user count. A full `user_sketch` equals `_ANONYMOUS_SKETCH`, and counts as 1."""
    return pl.when(user_sketch == _ANONYMOUS_SKETCH).then(1).otherwise(user_sketch.bitwise_count_ones())


def compute_support(count: pl.Expr, user_sketch: pl.Expr) -> pl.Expr:
    """`count`, capped in proportion to the number of users, so that one user or bot cannot inflate it."""
    return pl.min_horizontal(count, _MAX_SUPPORT_PER_USER * estimate_user_count(user_sketch)).cast(pl.Float32)


def anonymize_single_user(user_sketch: pl.Expr) -> pl.Expr:
    """Marks all rows as anonymous if the log has one user, so that their support is not capped."""
    is_single_user = user_sketch.bitwise_or().bitwise_count_ones() == 1
    return pl.when(is_single_user).then(pl.lit(_ANONYMOUS_SKETCH, pl.UInt64)).otherwise(user_sketch)
