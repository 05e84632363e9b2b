"""Self-attention over concatenated sentences, without padding or a mask."""

from functools import cache
from importlib.util import find_spec

import torch
from torch import Tensor
from torch.nn import functional

from builder.models.runtime.batches import Batch

# FlashAttention's limits.
_MIN_COMPUTE_CAPABILITY = (8, 0)
_MAX_HEAD_DIMENSION = 256
_HEAD_DIMENSION_MULTIPLE = 8


def compute_self_attention(projections: Tensor, batch: Batch, first_only: bool) -> Tensor:
    """Apply scaled dot-product attention within each sentence.

    `projections` has shape (token, query/key/value, head, head dimension). The result has shape
    (token, hidden size), or with `first_only` one row for the first token of each sentence.
    """
    if supports_flash_attention(projections):
        attended = _attend_with_flash_attention(projections, batch)
        return attended[batch.starts] if first_only else attended
    return _attend_by_run(projections, batch, first_only)


def supports_flash_attention(projections: Tensor) -> bool:
    head_dimension = projections.shape[-1]
    return (
        projections.is_cuda
        and projections.dtype == torch.float16
        and head_dimension <= _MAX_HEAD_DIMENSION
        and head_dimension % _HEAD_DIMENSION_MULTIPLE == 0
        and _has_varlen_kernel(projections.device)
    )


@cache
def _has_varlen_kernel(device: torch.device) -> bool:
    """Older versions of torch lack the module, and some builds lack the kernel."""
    return (
        find_spec("torch.nn.attention.varlen") is not None
        and torch.backends.cuda.is_flash_attention_available()
        and torch.cuda.get_device_capability(device) >= _MIN_COMPUTE_CAPABILITY
    )


def _attend_with_flash_attention(projections: Tensor, batch: Batch) -> Tensor:
    """Launch one kernel for the batch. With one for each run, launch overhead leaves a fast GPU idle."""
    from torch.nn.attention.varlen import varlen_attn

    queries, keys, values = projections.unbind(dim=1)
    max_length = int(batch.lengths[0])
    attended = varlen_attn(queries, keys, values, batch.boundaries, batch.boundaries, max_length, max_length)
    assert isinstance(attended, Tensor)
    return attended.flatten(start_dim=1)


def _attend_by_run(projections: Tensor, batch: Batch, first_only: bool) -> Tensor:
    """Attend separately within each run of equally long sentences."""
    hidden_size = projections.shape[2] * projections.shape[3]
    outputs = []
    for run in batch.split_by_run(projections):
        # Each has shape (sentence, head, token, head dimension).
        queries, keys, values = run.permute(2, 0, 3, 1, 4).unbind()
        if first_only:
            queries = queries[:, :, :1]
        attended = functional.scaled_dot_product_attention(queries, keys, values)
        outputs.append(attended.transpose(1, 2).reshape(-1, hidden_size))
    return torch.cat(outputs) if len(outputs) > 1 else outputs[0]
