"""The same trials, trained four ways. See docs/performance.md."""
