"""A guard behind HTTP."""

from drr.errors import needs_extra

with needs_extra("serve"):
    from drr.serving.app import create_app
    from drr.serving.intake import Limits

__all__ = ["Limits", "create_app"]
