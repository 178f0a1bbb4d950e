"""What the loop minimises. An objective's `forward` gives every loss of one step, by name."""
