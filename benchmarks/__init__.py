"""Speed and quality benchmarks. They read the developers' reference data in ../shared."""
