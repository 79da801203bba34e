"""Guards on disk. See docs/saved-format.md."""
