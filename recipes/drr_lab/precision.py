import torch


def mixed_precision(device: torch.device) -> torch.autocast:
    """For training victims: bfloat16 where the hardware has it, which about halves the time. Emulating it is slower."""
    native = device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)
