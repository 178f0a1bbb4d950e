"""Training, export, import and scoring. Needs the `train` extra."""
