"""From terms to a matrix, for the rows of a fit and for new ones."""
