"""Loads a LASER encoder. torch is imported only once its files have been found."""

from pathlib import Path
from typing import TYPE_CHECKING

from builder.models.encoder import Encoder
from builder.models.laser.laser_checkpoint import find_laser_files, mark_shared_vocabulary

if TYPE_CHECKING:
    from builder.models.runtime.batches import Precision


def load_laser(
    name: str, directory: Path | None, threads: int, precision: "Precision | None" = None
) -> Encoder:
    """Load the encoder `name` from `directory`, or from the download cache if that is None.

    `precision` defaults to float16 on a GPU. On a CPU it is int8, or float32 if int8 is too inaccurate.
    """
    files = find_laser_files(name, directory)
    from builder.models.laser.encoder import LaserEncoder

    encoder = LaserEncoder(name, files, threads, precision)
    if directory is None and files.spm.stem != name:
        # Only after loading, which has verified that LASER2's vocabulary fits the checkpoint.
        mark_shared_vocabulary(name)
    return encoder
