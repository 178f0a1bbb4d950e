"""The tables of the jobs' database."""

import sqlalchemy as sa

FORMAT_VERSION = 1
ACTIVE = ("queued", "running")

metadata = sa.MetaData()

versions = sa.Table("mixergan_format", metadata, sa.Column("version", sa.Integer, primary_key=True))

jobs = sa.Table(
    "mixergan_jobs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("owner", sa.Text, nullable=False),  # a digest of the API key
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("revision", sa.Text, nullable=False),
    sa.Column("manifest", sa.Text, nullable=False),  # the model itself is in storage
    sa.Column("options", sa.JSON, nullable=False),
    sa.Column("status", sa.Text, nullable=False, default="queued"),
    sa.Column("open", sa.Boolean, nullable=False),
    sa.Column("total", sa.Integer, nullable=False, default=0),
    sa.Column("succeeded", sa.Integer, nullable=False, default=0),
    sa.Column("failed", sa.Integer, nullable=False, default=0),
    sa.Column("created", sa.Double, nullable=False),
    sa.Column("finished", sa.Double, index=True),
    sa.Column("error", sa.Text),
    sa.Index("mixergan_jobs_by_owner", "owner", "created"),
)


def job_column(*, primary_key: bool = False) -> sa.Column[str]:
    target = sa.ForeignKey(jobs.c.id, ondelete="CASCADE")
    return sa.Column("job", sa.Text, target, primary_key=primary_key, index=not primary_key)


# An upload that was stored, so that the same one again adds nothing.
receipts = sa.Table(
    "mixergan_receipts",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("digest", sa.Text, nullable=False),
    job_column(),
)

# A picture. It is pending until it has either an `output` or an `error`.
items = sa.Table(
    "mixergan_items",
    metadata,
    job_column(primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("start", sa.BigInteger, nullable=False),  # in its chunk's pack
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("tries", sa.Integer, nullable=False, default=0),  # alone, and never ended
    sa.Column("error", sa.Text),
    sa.Column("output", sa.Text),  # the pack that has the result
    sa.Column("output_start", sa.BigInteger),
    sa.Column("output_size", sa.BigInteger),
    sa.Column("format", sa.Text),  # if the suffix is to follow it
)
FAILED = items.c.error.is_not(None)
PENDING = items.c.error.is_(None) & items.c.output.is_(None)
sa.Index(
    "mixergan_failures", items.c.job, items.c.position, sqlite_where=FAILED, postgresql_where=FAILED
)

# Neighbouring pictures that share a pack and a workflow. The row goes when they are done.
chunks = sa.Table(
    "mixergan_chunks",
    metadata,
    sa.Column("pack", sa.Text, primary_key=True),
    job_column(),
    sa.Column("first", sa.Integer, nullable=False),
    sa.Column("last", sa.Integer, nullable=False),
    sa.Column("round", sa.Integer, nullable=False, default=0),  # of its workflow
    sa.Column("queued", sa.Boolean, nullable=False, default=False, index=True),
    sa.Column("runs", sa.Integer, nullable=False, default=0),  # begun, and never ended
)

workers = sa.Table(
    "mixergan_workers",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("beats", sa.BigInteger, nullable=False),
)

# What is to be cleared away when `due`: a job's queued workflows, or files that nothing refers to.
litter = sa.Table(
    "mixergan_litter",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("workflows", sa.Text),
    sa.Column("files", sa.Text),
    sa.Column("due", sa.Double, nullable=False),
)
