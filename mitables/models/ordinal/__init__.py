"""The cumulative logit of an ordered response."""
