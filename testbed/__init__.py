"""Made inputs and outside references, for tests and benchmarks alike."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# The developers' reference data, which stands beside the checkout.
SHARED = ROOT.parent / "shared"
