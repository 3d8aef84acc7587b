import pytest


@pytest.fixture
def file(tmp_path):
    def write(content, name="d[1].csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
