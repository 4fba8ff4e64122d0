"""Reaching a Dask cluster from the command line."""

from typing import Any

import click

from exactloo.base.errors import ExactlooError, require


def connected(context: click.Context, address: str) -> Any:
    """A client of the scheduler at this address, which is closed when the command ends."""
    if not address.strip():  # Dask would start a cluster of its own.
        raise ExactlooError("--scheduler needs an address, such as tcp://127.0.0.1:8786")
    distributed = require("distributed", "--scheduler", "dask")
    try:
        client = context.find_root().with_resource(distributed.Client(address, set_as_default=False))
    except (OSError, ValueError, RuntimeError) as error:
        raise ExactlooError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    if not client.nthreads():
        click.echo(f"The scheduler at {address} has no workers yet. The job will wait for one.", err=True)
    return client
