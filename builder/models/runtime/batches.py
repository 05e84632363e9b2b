"""Runs a torch model over texts, in length-sorted batches without padding."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from typing import Any, Literal, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from builder.models.encoder import (
    TokenIds,
    Vectors,
    compute_offsets,
    concatenate_ranges,
    concatenate_token_ids,
)
from builder.models.runtime.device import is_gpu_available
from builder.support.errors import BuilderError

Precision = Literal["int8", "float16", "float32"]
Text = TypeVar("Text")
Output = TypeVar("Output")

# The number of texts that are tokenized and sorted by length together.
WINDOW_SIZE = 8192
CPU_BATCH_TOKENS = 512
GPU_BATCH_TOKENS = 32768


@dataclass(frozen=True)
class Batch:
    """Concatenated sentences, longest first. A model's states have one row for each token."""

    # Shape (token,).
    token_ids: Tensor
    # Shape (token,): each token's index within its sentence.
    positions: Tensor
    # Shape (sentence,): the row of each sentence's first token.
    starts: Tensor
    # Shape (sentence,), on the host.
    lengths: NDArray[np.int64]

    @cached_property
    def runs(self) -> list[tuple[int, int]]:
        """The (sentence count, length) of each run of equally long sentences."""
        return [(len(list(run)), length) for length, run in groupby(self.lengths.tolist())]

    @cached_property
    def boundaries(self) -> Tensor:
        """`starts` and then the token count, in int32: FlashAttention's cumulative sequence lengths."""
        return torch.nn.functional.pad(self.starts.int(), (0, 1), value=len(self.token_ids))

    def split_by_run(self, states: Tensor) -> list[Tensor]:
        """Return one view of `states` for each run, of shape (sentence, token, ...)."""
        parts = torch.split(states, [sentence_count * length for sentence_count, length in self.runs])
        return [torch.unflatten(part, 0, run) for part, run in zip(parts, self.runs, strict=True)]

    def apply_max_pooling(self, states: Tensor) -> Tensor:
        """Return the element-wise maximum over each sentence's tokens, of shape (sentence, ...)."""
        return torch.cat([run.amax(dim=1) for run in self.split_by_run(states)])


# Returns one row for each sentence of the batch.
Model = Callable[[Batch], Tensor]


@dataclass(frozen=True)
class Runtime:
    """The device and precision that a model runs in. `threads` applies only to the CPU."""

    device: str
    precision: Precision
    threads: int = 1

    @classmethod
    def select_fastest(cls, threads: int) -> "Runtime":
        return cls("cuda", "float16") if is_gpu_available() else cls("cpu", "float32", threads)

    @property
    def dtype(self) -> torch.dtype:
        return torch.float16 if self.precision == "float16" else torch.float32

    def load_weight(self, tensor: Tensor) -> Tensor:
        return tensor.detach().to(self.device, self.dtype)

    def upload(self, indices: TokenIds) -> Tensor:
        tensor = torch.from_numpy(indices)
        # A copy from pinned memory does not wait for queued kernels.
        if self.device.startswith("cuda"):
            tensor = tensor.pin_memory()
        return tensor.to(self.device, non_blocking=True)

    def start_download(self, tensor: Tensor) -> Callable[[], Tensor]:
        """Enqueue a copy of `tensor` to the host. Return a function that waits for it and returns it."""
        if not tensor.is_cuda:
            return lambda: tensor
        host_tensor = tensor.to("cpu", non_blocking=True)
        # A blocking event sleeps instead of spinning on a core that the workers need.
        copied = torch.cuda.Event(blocking=True)  # type: ignore[no-untyped-call]
        copied.record()

        def wait_for_copy() -> Tensor:
            copied.synchronize()
            return host_tensor

        return wait_for_copy

    def build_batch(self, sentences: Sequence[Sequence[int]]) -> Batch:
        """Upload `sentences`, which must be sorted longest first, as one batch."""
        return self._upload_batch(*concatenate_token_ids(sentences))

    def build_sorted_batches(
        self, token_ids: TokenIds, token_counts: NDArray[np.int64]
    ) -> tuple[NDArray[np.int64], list[Batch]]:
        """Sort concatenated sentences longest first, and split them greedily into batches.

        Return each sentence's rank in the sorted order, and the batches.
        """
        order = np.argsort(-token_counts, kind="stable")
        lengths = token_counts[order]
        sorted_ids = token_ids[concatenate_ranges(compute_offsets(token_counts)[order], lengths)]
        boundaries = np.append(0, lengths.cumsum())
        max_tokens = CPU_BATCH_TOKENS if self.device == "cpu" else GPU_BATCH_TOKENS
        batches = []
        start = 0
        while start < len(lengths):
            stop = int(boundaries.searchsorted(boundaries[start] + max_tokens, side="right")) - 1
            # A sentence longer than max_tokens forms a batch of its own.
            stop = max(stop, start + 1)
            batch_ids = sorted_ids[boundaries[start] : boundaries[stop]]
            batches.append(self._upload_batch(batch_ids, lengths[start:stop]))
            start = stop
        return order.argsort(), batches

    def run(
        self,
        model: Model,
        tokenize: Callable[[Sequence[Text]], list[list[int]]],
        texts: Sequence[Text],
        width: int,
    ) -> Vectors:
        """Return the model's output for each text, in the order of `texts`, with shape (text, width).

        Three windows are in flight: the next is tokenized and the previous is copied to the result while
        the model runs on the current one.
        """
        output = np.empty((len(texts), width), np.float32)

        def prepare_window(start: int) -> tuple[Tensor, list[Batch]]:
            sentences = tokenize(texts[start : start + WINDOW_SIZE])
            ranks, batches = self.build_sorted_batches(*concatenate_token_ids(sentences))
            return self.upload(ranks), batches

        def store_window(start: int, wait_for_rows: Callable[[], Tensor]) -> None:
            rows = wait_for_rows().numpy()
            self.check_finite(rows)
            output[start : start + WINDOW_SIZE] = rows

        with ThreadPoolExecutor(1) as prefetcher, self._open_batch_mapper() as map_batches:
            next_window = prefetcher.submit(prepare_window, 0)
            pending_download = None
            for start in range(0, len(texts), WINDOW_SIZE):
                ranks, batches = next_window.result()
                if start + WINDOW_SIZE < len(texts):
                    next_window = prefetcher.submit(prepare_window, start + WINDOW_SIZE)
                rows = torch.cat(list(map_batches(partial(_run_inference, model), batches)))[ranks]
                wait_for_rows = self.start_download(rows.float())
                if pending_download:
                    store_window(*pending_download)
                pending_download = start, wait_for_rows
            if pending_download:
                store_window(*pending_download)
        return output

    def run_batches(self, model: Callable[[Batch], Output], batches: Sequence[Batch]) -> list[Output]:
        """Return the model's output for each batch, still on the device."""
        with self._open_batch_mapper() as map_batches:
            return list(map_batches(partial(_run_inference, model), batches))

    def check_finite(self, output: NDArray[np.floating[Any]]) -> None:
        if not np.isfinite(output).all():
            raise BuilderError(
                f"The model's output in {self.precision} is not finite. Download its files again, as they "
                "may be corrupt; on a GPU, set CUDA_VISIBLE_DEVICES to an empty string to use the CPU."
            )

    def _upload_batch(self, token_ids: TokenIds, lengths: NDArray[np.int64]) -> Batch:
        starts = compute_offsets(lengths)
        positions = np.arange(len(token_ids)) - starts.repeat(lengths)
        return Batch(self.upload(token_ids), self.upload(positions), self.upload(starts), lengths)

    @contextmanager
    def _open_batch_mapper(self) -> Iterator[Callable[..., Iterator[Any]]]:
        """Yield a `map` function: sequential on a GPU, and over a thread pool on a CPU."""
        if self.device != "cpu":
            # cuDNN attention builds an execution plan for each shape, and most batches have new shapes.
            torch.backends.cuda.enable_cudnn_sdp(False)
            yield map
            return
        # Each batch runs on one thread, so that results do not depend on the thread count.
        pool = ThreadPoolExecutor(self.threads, initializer=torch.set_num_threads, initargs=(1,))
        with limit_torch_threads(1), pool:
            yield pool.map


@contextmanager
def limit_torch_threads(count: int) -> Iterator[None]:
    previous_count = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(previous_count)


def _run_inference(model: Callable[[Batch], Output], batch: Batch) -> Output:
    with torch.inference_mode():
        return model(batch)
