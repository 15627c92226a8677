"""One function for each command: read, compute, write."""
