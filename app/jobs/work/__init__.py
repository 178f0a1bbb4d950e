"""Translates the packs that are in the queue."""
