"""Parses the timestamp formats of logs and spreadsheets. Mining uses only the differences between timestamps."""

import numpy as np
import polars as pl

_TIME_PATTERN = (
    r"(?:^|[T\s:,]+)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))?(?:[.,]\d+)?\s*(?i:(?P<meridiem>[ap])m)?"
    r"\s*(?:Z|UTC|GMT|[A-Z]{2,4})?(?:(?P<sign>[+-])(?P<offset_hours>\d\d):?(?P<offset_minutes>\d\d)?)?$"
)
# The date formats apply after punctuation is replaced by spaces. `%y` precedes `%Y`, which parses "24" as the year 24.
_DAY_FIRST_FORMATS, _MONTH_FIRST_FORMATS = ("%d %m %y", "%d %m %Y"), ("%m %d %y", "%m %d %Y")
_UNAMBIGUOUS_FORMATS = ("%Y %m %d", "%Y%m%d", "%d %B %Y", "%B %d %Y", "%a %d %B %Y", "%a %B %d %Y")
_SECONDS_PER_DAY = 86_400
_SERIAL_1970, _SERIAL_2000, _SERIAL_2100 = 25_569, 36_526, 73_050  # spreadsheet serial dates of 1 January


def compute_time_deltas(earlier: pl.Series, later: pl.Series) -> np.ndarray:
    """`later - earlier` in seconds, or 0 where either timestamp is missing or unparsable.

    An ambiguous date (01/02/2024) is read day-first or month-first, whichever gives the smaller absolute delta.
    """
    day_first, month_first = (parse_timestamps(later) - parse_timestamps(earlier)).to_numpy().T
    return np.nan_to_num(np.where(np.isnan(day_first) | (abs(month_first) < abs(day_first)), month_first, day_first))


def parse_timestamps(timestamps: pl.Series) -> pl.DataFrame:
    """Returns the columns `day_first` and `month_first`: the Unix time in seconds in each date order, or null."""
    number, text = pl.col("time").cast(pl.Float64, strict=False), pl.col("time")
    # A Unix time may be in seconds, milliseconds, microseconds or nanoseconds.
    unix_time = number / pl.lit(1000.0).pow(pl.sum_horizontal(number > 10.0**digits for digits in (11, 14, 17)))
    iso = pl.when(text.str.len_bytes() == 19).then(text).str.to_datetime("%Y-%m-%dT%H:%M:%S", strict=False)
    rows = timestamps.to_frame("time").with_columns(seconds=pl.coalesce(unix_time, iso.dt.epoch("s")).fill_nan(None))
    unparsed = rows.filter(pl.col("seconds").is_null()).select(text.drop_nulls().unique())
    if unparsed.is_empty():
        return rows.select(day_first="seconds", month_first="seconds")
    rows = rows.join(_parse_other_formats(unparsed), on="time", how="left", maintain_order="left")
    return rows.select(pl.col("day_first", "month_first").fill_null(pl.col("seconds")))


def convert_serial_dates(time: pl.Expr) -> pl.Expr:
    """Converts spreadsheet serial dates from 2000 to 2100 to Unix time, and keeps other values."""
    days = time.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    unix_time = ((days - _SERIAL_1970) * _SECONDS_PER_DAY).round().cast(pl.String)
    return pl.when(days.is_between(_SERIAL_2000, _SERIAL_2100)).then(unix_time).otherwise(time)


def _parse_other_formats(rows: pl.DataFrame) -> pl.DataFrame:
    # In an access log, a colon follows the year and would match as part of the time.
    text, date = pl.col("time").str.strip_chars().str.replace(r"(/\d{4}):", "$1 "), pl.col("date")
    date_text = text.str.replace(_TIME_PATTERN, "").str.replace_all(r"[\W年月日]+", " ").str.strip_chars()
    rows = rows.with_columns(text.str.extract_groups(_TIME_PATTERN).struct.unnest(), date=date_text)
    hour, minute, second, offset_hours, offset_minutes = (
        pl.col(name).cast(pl.Int64, strict=False).fill_null(0)
        for name in ("hour", "minute", "second", "offset_hours", "offset_minutes")
    )
    meridiem = pl.col("meridiem").str.to_lowercase()
    hour = pl.when(meridiem.is_null()).then(hour).otherwise(hour % 12 + 12 * (meridiem == "p"))
    utc_offset = (60 * offset_hours + offset_minutes) * pl.when(sign="-").then(-1).otherwise(1)  # in minutes

    def compute_unix_time(formats: tuple[str, ...]) -> pl.Expr:  # a time without a date is on 1970-01-01
        day = pl.coalesce(date.str.to_date(format, strict=False) for format in (*formats, *_UNAMBIGUOUS_FORMATS))
        day = pl.coalesce(day.cast(pl.Int64), pl.when(date == "", pl.col("hour").is_not_null()).then(0))
        return (_SECONDS_PER_DAY * day + 60 * (60 * hour + minute - utc_offset) + second).cast(pl.Float64)

    day_first, month_first = compute_unix_time(_DAY_FIRST_FORMATS), compute_unix_time(_MONTH_FIRST_FORMATS)
    return rows.select("time", day_first=day_first, month_first=month_first)
