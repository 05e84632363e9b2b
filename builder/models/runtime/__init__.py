"""Inference code shared by the models: devices, batching, layers and checkpoints."""
