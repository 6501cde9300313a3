"""The MI-ratio procedure, which conditions on the joint strata of its members."""
