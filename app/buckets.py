"""How an S3 bucket is reached, by jobs and by the command line."""

from obstore.store import S3Store


def open_bucket(url: str) -> S3Store:
    """Credentials, region and endpoint come from the usual AWS_* variables."""
    return S3Store.from_url(
        url,
        client_options={"allow_http": True, "timeout": "300s"},
        retry_config={"max_retries": 4},
    )
