import socket
from typing import Annotated

import typer

from drr.cli.opening import open_guard
from drr.cli.options import Folder, Victim
from drr.cli.terminal import say
from drr.errors import DRRError, needs_extra

_MOST_CONNECTIONS = 2048


def _limit(text: str) -> typer.models.OptionInfo:
    return typer.Option(min=1, metavar="N", help=text, rich_help_panel="Limits")


def serve(
    folder: Folder,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="The server has no authentication, so widen this with care.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8000,
    show_scores: Annotated[
        bool, typer.Option("--show-scores", help="Also return p_value and score, which help an attacker.")
    ] = False,
    victim: Victim = None,
    max_body_bytes: Annotated[int | None, _limit("In one request. By default 16 MiB.")] = None,
    max_inputs: Annotated[int | None, _limit("In one request. By default 256.")] = None,
    max_characters: Annotated[int | None, _limit("In one request's texts. By default 500,000.")] = None,
    max_pixels: Annotated[int | None, _limit("In one request's images. By default 50 million.")] = None,
    max_queue: Annotated[int | None, _limit("Inputs that may wait before requests get 503. By default 1,024.")] = None,
) -> None:
    """Check texts or images over HTTP, with dynamic batching and Prometheus metrics."""
    with needs_extra("serve"):
        import uvicorn

    from drr.serving import Limits, create_app

    chosen = {
        "body_bytes": max_body_bytes,
        "inputs": max_inputs,
        "characters": max_characters,
        "pixels": max_pixels,
        "queue": max_queue,
    }
    limits = Limits(**{name: limit for name, limit in chosen.items() if limit})
    app = create_app(open_guard(folder, victim), show_scores=show_scores, limits=limits)
    with _listen(host, port) as listener:
        address = f"[{host}]" if ":" in host else host
        say(f"Serving {folder} on http://{address}:{listener.getsockname()[1]} (POST /check; see /docs)")
        config = uvicorn.Config(app, log_level="warning", limit_concurrency=_MOST_CONNECTIONS, timeout_keep_alive=75)
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_MOST_CONNECTIONS)
    except OSError as error:
        raise DRRError(f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port.") from error
    # Connections inherit this. Without it each answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
