import textwrap
from pathlib import Path

import pytest

from roadcast.errors import RoadcastError, naming_flags
from roadcast.sources import read


@pytest.fixture
def file(tmp_path):
    """Write indented text to a file, and return its path."""

    def write(text: str, name: str = "data.csv", encoding: str = "utf-8") -> Path:
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(textwrap.dedent(text).lstrip("\n").encode(encoding))
        return path

    return write


@pytest.fixture
def refusal():
    """Read data that must be refused, and return the one line that says why."""

    def message(data, **options) -> str:
        with pytest.raises(RoadcastError) as caught:
            read(data, **options)
        assert "\n" not in str(caught.value)
        with naming_flags():
            return str(caught.value)

    return message
