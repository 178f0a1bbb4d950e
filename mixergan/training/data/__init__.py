"""Training pictures: their cache, their subjects, and the batches that are drawn from them."""
