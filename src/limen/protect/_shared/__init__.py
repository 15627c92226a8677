"""Auditing a release whose files are shared by several people, whatever made them."""
