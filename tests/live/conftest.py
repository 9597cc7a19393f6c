import pytest

from roadcast.live.posts import Post
from roadcast.live.service import Service, Settings


@pytest.fixture
def model_file(fitted, tmp_path):
    fitted.save(tmp_path / "city.roadcast")
    return tmp_path / "city.roadcast"


@pytest.fixture
def start(fitted):
    """The first slot that the model has not seen."""
    return fitted.record.stop


@pytest.fixture
def restart(model_file, tmp_path):
    """Opens the service, after closing the last one, with a `post` for rows."""
    opened = []

    def restart(**settings):
        if opened:
            opened.pop().close()
        service = Service(model_file, tmp_path / "state", Settings(**settings))
        service.post = lambda rows, **stated: service.ingest(
            Post.of(rows, service.tracker.network, **stated)
        )
        opened.append(service)
        return service

    yield restart
    for service in opened:
        service.close()


@pytest.fixture
def service(restart):
    return restart()
