"""Measuring models, during training and after it."""
