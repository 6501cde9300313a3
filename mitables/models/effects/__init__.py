"""What a regression says of the user's own columns: odds ratios and probabilities."""
