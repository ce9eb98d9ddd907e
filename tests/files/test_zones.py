import io
from base64 import b64decode, b64encode
from datetime import UTC, datetime

import polars as pl
import pytest

from app.domain import times
from app.domain.times import DAY, HOUR, MINUTE, parse_time
from app.files import zones
from app.files.export import MEDIA_TYPES, write_table

# The rules of the first two changed lately, so two copies of the zone data are likely to differ.
ZONES = ["America/Vancouver", "Africa/Casablanca", "America/Nuuk", "Australia/Lord_Howe"]


@pytest.mark.parametrize("zone", ZONES)
def test_whole_columns_convert_as_single_times_do(zone):
    start = parse_time("2026-01-01", "UTC")
    values = list(range(start, start + 400 * DAY, 53 * MINUTE))
    column = pl.Series([*values, None])
    assert zones.to_wall(column, zone).to_list() == [*times.wall_clock(values, zone), None]
    one_by_one = [times.from_wall_clock(wall, zone) for wall in values]
    assert zones.to_instants(column, zone).to_list() == [*one_by_one, None]


@pytest.mark.parametrize("zone", ZONES[:2])
@pytest.mark.parametrize("format", MEDIA_TYPES)
def test_a_file_a_request_and_an_export_use_the_same_zone_data(read, tmp_path, zone, format):
    instant = parse_time("2026-12-15T12:00", zone)
    assert read("at\n2026-12-15 12:00\n", timezone=zone).times("at")[0] == instant
    write_table(pl.DataFrame({"at": [times.to_datetime(instant)]}), tmp_path / "out", format, zone)
    assert read((tmp_path / "out").read_bytes(), timezone=zone).times("at")[0] == instant


@pytest.mark.parametrize(("zone", "offset"), [("+05:30", 330 * MINUTE), ("Mars/X", 0)])
def test_a_parquet_zone_may_be_an_offset_or_unknown(read, zone, offset):
    midnight = datetime(2026, 3, 1, tzinfo=UTC).timestamp() * times.SECOND - offset
    instants = pl.Series("at", [int(midnight), int(midnight) + HOUR, None])
    # polars cannot write such a zone, so it replaces one of the same length in the file's schema.
    instants.cast(pl.Datetime("us", "Israel")).to_frame().write_parquet(file := io.BytesIO())
    schema = pl.read_parquet_metadata(io.BytesIO(file.getvalue()))["ARROW:schema"].encode()
    assert b"Israel" in b64decode(schema)
    changed = b64encode(b64decode(schema).replace(b"Israel", zone.encode()))
    table = read(file.getvalue().replace(schema, changed))
    assert table.times("at").equals(instants)
    assert table.time_column("at").midnights.is_not_null().to_list() == [True, False, False]
