"""The HTTP client. It imports none of the imaging or inference libraries.

Each call is written once, in `AsyncClient` or `AsyncJob`. `Client` and `Job` run the same code
on a connection that blocks.
"""

from mixergan.client.asynchronous import AsyncClient, Result
from mixergan.client.blocking import Client, Job
from mixergan.client.job import AsyncJob, Failure

__all__ = ["AsyncClient", "AsyncJob", "Client", "Failure", "Job", "Result"]
