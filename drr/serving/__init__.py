"""A guard behind HTTP."""

from drr.errors import needs_extra

with needs_extra("serve"):
    from drr.serving import connections
    from drr.serving.app import create_app
    from drr.serving.requests import Limits

__all__ = ["Limits", "connections", "create_app"]
