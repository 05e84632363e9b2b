from builder.models.runtime.batches import Runtime

# torch treats this as the CPU, but Runtime takes its GPU branches for any device other than "cpu".
MOCK_GPU = "cpu:0"


def force_runtime(monkeypatch, device, precision):
    """Make the loaders use this device and precision, regardless of the hardware."""
    monkeypatch.setattr(Runtime, "select_fastest", lambda threads: Runtime(device, precision, threads))
