import pytest


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Writes text or bytes to a file, and gives its path."""
    folder = tmp_path_factory.mktemp("inputs")

    def save(content, name="input.csv"):
        (folder / name).write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        return folder / name

    return save
