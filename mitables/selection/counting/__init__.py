"""The one counting interface, and its providers: memory and partitions."""
