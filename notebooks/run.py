"""Run the notebooks, or those named. With --write, keep their new outputs."""

import os
import sys
import tempfile
from pathlib import Path

import nbformat
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient

FOLDER = Path(__file__).parent


def run(path: Path, write: bool) -> None:
    notebook = nbformat.read(path, 4)
    with tempfile.TemporaryDirectory() as private:
        # The kernel is out of the network's reach: on socket files, or on loopback.
        if os.name == "posix":
            transport = "ipc"
            address = f"{private}/kernel"
        else:
            transport = "tcp"
            address = "127.0.0.1"
        kernel = AsyncKernelManager(
            kernel_name="python3", transport=transport, ip=address
        )
        client = NotebookClient(notebook, kernel, timeout=300, record_timing=False)
        client.execute(cleanup_kc=True, cwd=str(FOLDER))
    for output in (
        output for cell in notebook.cells for output in cell.get("outputs", [])
    ):
        if (
            output.get("name") == "stderr"
        ):  # A warning, which would also hold a path of this machine.
            sys.exit(f"{path.name} wrote to standard error:\n{output.text}")
    if write:
        notebook.metadata.language_info = {"name": "python"}
        nbformat.write(notebook, path)
    print(f"{path.name} ran")


if __name__ == "__main__":
    named = [Path(argument) for argument in sys.argv[1:] if argument != "--write"]
    for path in named or sorted(FOLDER.glob("*.ipynb")):
        run(path, "--write" in sys.argv)
