"""The tables of the jobs' database. DBOS keeps its own beside them."""

import sqlalchemy as sa

FORMAT_VERSION = 2
ACTIVE = ("queued", "running")

metadata = sa.MetaData()


def counter(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, nullable=False, default=0, server_default="0")


def job_column(*, primary_key: bool = False) -> sa.Column[str]:
    target = sa.ForeignKey("mixergan_jobs.id", ondelete="CASCADE")
    return sa.Column("job", sa.Text, target, primary_key=primary_key, index=not primary_key)


versions = sa.Table("mixergan_format", metadata, sa.Column("version", sa.Integer, primary_key=True))

jobs = sa.Table(
    "mixergan_jobs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("owner", sa.Text, nullable=False),  # as the access control identifies the caller
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("revision", sa.Text, nullable=False),
    sa.Column("options", sa.JSON, nullable=False),
    sa.Column("status", sa.Text, nullable=False, default="queued"),
    sa.Column("open", sa.Boolean, nullable=False),
    *map(counter, ("total", "succeeded", "failed")),
    counter("without_subject"),  # of those that succeeded
    counter("skipped"),  # files that are not pictures, and not part of `total`
    sa.Column("created", sa.Double, nullable=False),
    sa.Column("finished", sa.Double, index=True),
    sa.Column("error", sa.Text),
    sa.Column("webhook", sa.Text),
    sa.Index("mixergan_jobs_by_owner", "owner", "created"),
)

# An upload that was accepted, so that the same one again adds nothing.
receipts = sa.Table(
    "mixergan_receipts",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("digest", sa.Text, nullable=False),
    job_column(),
)

# A stored file that holds the inputs from position `first` to `last`. Each has one workflow.
packs = sa.Table(
    "mixergan_packs",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    job_column(),
    sa.Column("first", sa.Integer, nullable=False),
    sa.Column("last", sa.Integer, nullable=False),
)

# A picture. It is pending until it has either an `output` or an `error`.
items = sa.Table(
    "mixergan_items",
    metadata,
    job_column(primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("start", sa.BigInteger, nullable=False),  # in its pack
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("checksum", sa.BigInteger),  # CRC-32
    counter("tries"),  # how many workers have started on it alone, after a crash
    sa.Column("error", sa.Text),
    sa.Column("output", sa.Text),  # the key of the pack that has the result
    sa.Column("output_start", sa.BigInteger),
    sa.Column("output_size", sa.BigInteger),
    sa.Column("output_checksum", sa.BigInteger),
    sa.Column("format", sa.Text),  # set if the result's suffix is to follow it
    sa.Column("subject_area", sa.Double),
)
PENDING = items.c.error.is_(None) & items.c.output.is_(None)
FAILED = items.c.error.is_not(None)
WITHOUT_SUBJECT = items.c.subject_area == sa.literal_column("0")
for name, rows in ("mixergan_failures", FAILED), ("mixergan_without_subject", WITHOUT_SUBJECT):
    sa.Index(name, items.c.job, items.c.position, sqlite_where=rows, postgresql_where=rows)

workers = sa.Table(
    "mixergan_workers",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("beats", sa.BigInteger, nullable=False),
)
