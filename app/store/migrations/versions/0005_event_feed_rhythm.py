"""Keep the last step of the events' watermark."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("state", sa.Column("events_watermark_stride", sa.BigInteger))
