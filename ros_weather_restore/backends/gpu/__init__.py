"""The `cuda` and `tensorrt` backends."""
