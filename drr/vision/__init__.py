"""Guard an image classifier."""

from drr.errors import needs_extra

with needs_extra("vision"):
    from drr.vision.guard import ImageGuard
    from drr.vision.networks import Convolutional, Strided
    from drr.vision.signals import default_signals
    from drr.vision.views import Embedding, Pixels

__all__ = ["Convolutional", "Embedding", "ImageGuard", "Pixels", "Strided", "default_signals"]
