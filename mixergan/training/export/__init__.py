"""Networks to bundles: from our runs, and from the checkpoints of other projects."""
