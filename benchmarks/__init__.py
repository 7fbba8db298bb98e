"""The same trials, trained four ways. See docs/results/performance.md."""
