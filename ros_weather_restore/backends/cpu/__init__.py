"""The `cpu` backend: OpenVINO engines and Numba kernels."""
