"""Many scans in one run: what is left to do, doing it here or on a cluster, and the table of it all."""
