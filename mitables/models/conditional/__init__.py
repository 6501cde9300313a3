"""The logit given the number of events in each stratum."""
