"""What a file cannot say about itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

DateOrder: TypeAlias = Literal["dmy", "mdy"]
DecimalMark: TypeAlias = Literal["point", "comma"]
DurationUnit: TypeAlias = Literal["minutes", "hours", "days"]


@dataclass(frozen=True)
class FileOptions:
    timezone: str
    columns: Mapping[str, str] = field(default_factory=dict)
    """Our name for a column, and the header that it has in the file."""
    date_order: DateOrder | None = None
    encoding: str | None = None
    as_of: int | None = None
    skip_bad_rows: bool = False
    decimal: DecimalMark | None = None
    """Settles `8.000` in a column that does not show whether that is eight or eight thousand."""
    categories: Sequence[str] = ()
    """Columns to read as categories, whatever their values and their names."""
    durations: DurationUnit | None = None
    """If set, `promised_at` and `delivered_at` hold the time since `ordered_at`, in this unit."""
    id_headers: Sequence[str] = ()
    """Headers for `order_id` that two files were given together. Each takes the first it has."""
