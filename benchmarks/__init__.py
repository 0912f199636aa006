"""dbmlib against its peers: ``python -m benchmarks``. See docs/performance.md."""
