"""The kernels of the oneDNN that PyTorch ships for x86."""

import platform
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

# oneDNN compiles and keeps a kernel for each shape, so rows come in few sizes.
MOST_ROWS, _ROW_STEP = 256, 8
_FEWEST_WEIGHTS = 2**16


def runs_onednn(device: torch.device) -> bool:
    return device.type == "cpu" and platform.machine() in ("x86_64", "AMD64") and torch.backends.mkldnn.is_available()


def padded(rows: Tensor) -> Tensor:
    return nn.functional.pad(rows, (0, 0, 0, -len(rows) % _ROW_STEP))


def quick_products(device: torch.device) -> AbstractContextManager[Any]:
    """Around a pass. PyTorch's default for float32 is Intel's MKL, which is slow on AMD's cores."""
    is_plain = not torch.is_grad_enabled() and not torch.is_autocast_enabled("cpu")
    is_quicker = is_plain and runs_onednn(device) and _is_amd()
    return _ThroughOneDnn() if is_quicker else nullcontext()


class _ThroughOneDnn(TorchFunctionMode):
    """It holds for this thread alone, and leaves the model as it is."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is not nn.functional.linear or len(args) != 3 or not _is_plain(*args[:2]):
            return func(*args, **kwargs or {})
        inputs, weight, bias = args
        parts = [
            torch.ops.mkldnn._linear_pointwise(padded(rows), weight, bias, "none", [], "")[: len(rows)]
            for rows in inputs.reshape(-1, inputs.shape[-1]).split(MOST_ROWS)
        ]
        return (torch.cat(parts) if parts[1:] else parts[0]).view(*inputs.shape[:-1], -1)


def _is_plain(inputs: Tensor, weight: Tensor) -> bool:
    is_dense = type(inputs) is Tensor and type(weight) is nn.Parameter and weight.is_contiguous()
    is_float = inputs.dtype == weight.dtype == torch.float32
    return is_dense and is_float and weight.numel() >= _FEWEST_WEIGHTS and inputs.numel() > 0


@cache
def _is_amd() -> bool:
    with suppress(OSError):
        return "AuthenticAMD" in Path("/proc/cpuinfo").read_text()
    return "AuthenticAMD" in platform.processor()
