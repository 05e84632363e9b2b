import threading

import pytest

from builder.models.runtime.request_batcher import RequestBatcher

TIMEOUT = 30


def run_requests(requests, max_batch_size):
    """Submit `requests` while the batcher is busy with a first one. Return the batches and the futures."""
    started = threading.Event()
    released = threading.Event()
    batches = []

    def process_batch(batch):
        started.set()
        assert released.wait(TIMEOUT)
        batches.append(batch)
        if "invalid" in batch:
            raise ValueError("invalid request")
        return [request.upper() for request in batch]

    batcher = RequestBatcher(process_batch, len, max_batch_size)
    batcher.submit("first")
    assert started.wait(TIMEOUT)
    futures = [batcher.submit(request) for request in requests]
    released.set()
    futures[-1].exception(TIMEOUT)
    return batches[1:], futures


def test_queued_requests_share_a_batch_and_receive_their_own_responses():
    batches, futures = run_requests(["a", "b", "c"], max_batch_size=10)
    assert batches == [["a", "b", "c"]]
    assert [future.result(TIMEOUT) for future in futures] == ["A", "B", "C"]


def test_only_a_single_request_exceeds_max_batch_size():
    batches, _ = run_requests(["ab", "cd", "e", "oversized", "f"], max_batch_size=4)
    assert batches == [["ab", "cd"], ["e"], ["oversized"], ["f"]]


def test_an_error_fails_its_whole_batch_and_later_batches_still_run():
    _, futures = run_requests(["a", "invalid", "b"], max_batch_size=8)
    for future in futures[:2]:
        with pytest.raises(ValueError, match="invalid request"):
            future.result(TIMEOUT)
    assert futures[2].result(TIMEOUT) == "B"
