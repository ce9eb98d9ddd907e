"""Store whether each order alerted."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("orders", sa.Column("alert", sa.Boolean))
    op.execute(
        "UPDATE orders SET alert = (late_probability >= threshold AND held_back IS NULL) "
        "WHERE decided_at IS NOT NULL"
    )
