"""How a job runs: options, threads and progress."""
