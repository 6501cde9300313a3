"""How strongly two variables are associated: measures, their intervals, and tests."""
