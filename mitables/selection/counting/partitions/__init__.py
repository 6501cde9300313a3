"""The counting interface over a Dask DataFrame. Counts add across partitions."""
