"""Measurements of speed and memory. Run each as `python -m benchmarks.NAME`, on an idle machine."""
