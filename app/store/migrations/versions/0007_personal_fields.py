"""How far the stored orders have been searched for personal fields."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("state", sa.Column("swept_through", sa.BigInteger))
    op.add_column("state", sa.Column("swept_id", sa.BigInteger))
