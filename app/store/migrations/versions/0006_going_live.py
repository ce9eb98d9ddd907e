"""Models and uploads in the database, trainings started in the console, and file options."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "stored_files",
        sa.Column("folder", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("part", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "trainings",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("model_version", sa.Text),
        sa.Column("document", sa.Text, nullable=False),
    )
    op.create_table(
        "file_options",
        sa.Column("headers", sa.Text, primary_key=True),
        sa.Column("options", sa.Text, nullable=False),
        sa.Column("used_at", sa.BigInteger, nullable=False),
    )
