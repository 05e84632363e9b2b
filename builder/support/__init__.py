"""Cache, work directory, worker pool, downloads, logging, settings and file I/O. Nothing about corpora."""
