"""Bundles, and where they come from."""
