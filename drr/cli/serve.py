from typing import Annotated, Any

import typer

from drr.cli.opening import open_guard
from drr.cli.options import Folder, Victim
from drr.cli.terminal import say

_STORE = "DRR_MONITOR_STORE"


def _limit(text: str) -> typer.models.OptionInfo:
    return typer.Option(min=1, metavar="N", help=text, rich_help_panel="Limits")


def _monitoring(text: str, **options: Any) -> typer.models.OptionInfo:
    return typer.Option(help=text, rich_help_panel="Monitor", **options)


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
    monitor: Annotated[
        bool, typer.Option("--monitor", help="Also flag searches for an attack.", rich_help_panel="Monitor")
    ] = False,
    caller_header: Annotated[
        str | None, _monitoring("Count per value of this header, which your own proxy must set.", metavar="NAME")
    ] = None,
    monitor_store: Annotated[
        str | None, _monitoring("A Redis or Valkey server that replicas share.", metavar="URL", envvar=_STORE)
    ] = None,
    max_body_bytes: Annotated[int | None, _limit("In one request. By default 16 MiB.")] = None,
    max_inputs: Annotated[int | None, _limit("In one request. By default 256.")] = None,
    max_characters: Annotated[int | None, _limit("In one request's texts. By default 500,000.")] = None,
    max_text_characters: Annotated[int | None, _limit("In one text. By default 100,000.")] = None,
    max_pixels: Annotated[int | None, _limit("In one request's images. By default 50 million.")] = None,
    max_queue: Annotated[int | None, _limit("Inputs that may wait before requests get 503. By default 1,024.")] = None,
    max_stall_seconds: Annotated[int | None, _limit("Until a silent victim counts as hung. By default 30.")] = None,
) -> None:
    """Check texts or images over HTTP, with dynamic batching and Prometheus metrics."""
    from drr.monitoring import Monitor
    from drr.serving import Limits, connections, create_app

    if (caller_header or monitor_store) and not monitor:
        raise typer.BadParameter(f"--caller-header, --monitor-store and {_STORE} need --monitor.")
    chosen = {
        "body_bytes": max_body_bytes,
        "inputs": max_inputs,
        "characters": max_characters,
        "text_characters": max_text_characters,
        "stall_seconds": max_stall_seconds,
        "pixels": max_pixels,
        "queue": max_queue,
    }
    limits = Limits(**{name: limit for name, limit in chosen.items() if limit})
    guard = open_guard(folder, victim)
    served = Monitor(guard, store=monitor_store) if monitor else guard
    app = create_app(served, show_scores=show_scores, limits=limits, caller_header=caller_header)
    with connections.listen(host, port) as listener:
        address = f"[{host}]" if ":" in host else host
        say(f"Serving {folder} on http://{address}:{listener.getsockname()[1]} (POST /check; see /docs)")
        connections.server(app).run([listener])
