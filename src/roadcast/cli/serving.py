"""Commands that run the live service, and feed it."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from roadcast.cli import options
from roadcast.cli.options import Source, reads_data
from roadcast.errors import RoadcastError

if TYPE_CHECKING:
    from roadcast.network import Network

Port = Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes any free port.")]
Token = Annotated[
    str | None,
    Option(metavar="TEXT", envvar="ROADCAST_TOKEN", help="The key that clients must send."),
]

SERVE_EXTRA = ("fastapi", "httpx", "prometheus_client", "uvicorn")
DEMO_SPEED = 150
DEMO_STALE_SECONDS = 10


def _data_as_history(command: Callable[..., None]) -> Callable[..., None]:
    """Make the DATA argument that `reads_data` adds into the option --history."""
    option = Option("--history", metavar="DATA", help="Readings to seed the store with.")
    history = Annotated[list[str] | None, option]
    signature = inspect.signature(command)
    parameters = [
        each.replace(annotation=history, default=None) if each.name == "source" else each
        for each in signature.parameters.values()
    ]
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__["source"] = history
    return command


@_data_as_history
@reads_data
def serve(
    model: options.ModelFile,
    *,
    state: Annotated[Path, Option(metavar="DIR", help="The folder that holds the store.")],
    source: Source,
    horizon: options.Horizon = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but loopback needs a token.")] = (
        "127.0.0.1"
    ),
    port: Port = 8000,
    token: Token = None,
    level: options.Level = 80,
    keep_days: Annotated[
        int, Option(metavar="N", min=2, max=3650, help="How long readings and alerts are kept.")
    ] = 35,
    stale_after: Annotated[
        float | None, Option(metavar="SECONDS", min=0.1, help="By default, three steps.")
    ] = None,
    watch: Annotated[
        Path | None, Option(metavar="DIR", help="Take in new and growing exports from here.")
    ] = None,
    webhook: Annotated[
        str | None,
        Option(metavar="URL", envvar="ROADCAST_WEBHOOK", help="Post changes of alerts here."),
    ] = None,
) -> None:
    """Serve live forecasts over HTTP, with a dashboard."""
    check_serve_extra()
    from roadcast.forecasting.pretrained import Pretrained, load
    from roadcast.live import server, unfitted
    from roadcast.live.ledger import GIVEN
    from roadcast.live.service import Service, Settings
    from roadcast.live.watch import Watcher
    from roadcast.live.webhook import Webhook

    with server.listen(host, port, token) as listener:
        loaded = load(model)
        like = loaded.network if loaded.network is not None else unfitted.known_network(state)
        known, history = source.options["known"], source.read(like=like) if source.paths else None
        source = replace(source, options={**source.options, "known": None})
        if like is None and history is None and watch:
            # The folder's known tables are left to the watcher, which follows their changes.
            history = replace(replace(source, paths=[str(watch)]).read(), known=None)
        if isinstance(loaded, Pretrained):
            model = unfitted.model_file(state, history, horizon)
        service = Service(model, state, Settings(level, keep_days, stale_after, horizon))
        if history is not None:
            service.seed(history)
        if known and (history is None or history.known is None):  # or else it brought them
            for note in service.read_known(known, GIVEN):
                service.notices.say(note)
        del loaded, like, history  # or they would be held for as long as the server runs

        def read(export: Path) -> "Network":
            one_file = replace(source, paths=[str(export)])
            return one_file.read(like=service.tracker.network, quietly=True)

        chores: list[server.Chore] = [Watcher(service, watch, read)] if watch else []
        chores += [Webhook(service, webhook)] if webhook else []
        server.serve(service, listener, token, chores)


@reads_data
def replay(
    source: Source,
    to: Annotated[str, Option(metavar="URL", help="Such as http://127.0.0.1:8000.")],
    speed: Annotated[
        float, Option(metavar="TIMES", min=0, help="How much faster than life; 0 for no pauses.")
    ] = 300,
    since: Annotated[
        str | None, Option(metavar="TIME", help="By default, after the server's newest slot.")
    ] = None,
    token: Token = None,
) -> None:
    """Feed recorded readings to a running server."""
    check_serve_extra()
    from roadcast.live.replay import replay

    replay(source.read(), to, speed, since, token)


def serve_demo(model: Path, network: "Network", start: int, port: int) -> None:
    """Serve from a throwaway store, while `network` is replayed into it from slot `start`."""
    from tempfile import TemporaryDirectory
    from threading import Thread

    from roadcast.live import server
    from roadcast.live.replay import replay
    from roadcast.live.service import Service, Settings

    with server.listen("127.0.0.1", port, None) as listener, TemporaryDirectory() as state:
        service = Service(model, Path(state), Settings(stale_seconds=DEMO_STALE_SECONDS))
        service.seed(network.between(network.start, start))
        feed = network, server.address(listener), DEMO_SPEED
        Thread(target=replay, args=feed, daemon=True).start()
        server.serve(service, listener)


def check_serve_extra() -> None:
    if missing := [name for name in SERVE_EXTRA if find_spec(name) is None]:
        raise RoadcastError(
            f"The live service needs {missing[0]}; install roadcast with its extra, as "
            "pip install '.[serve]' does in a clone."
        )
