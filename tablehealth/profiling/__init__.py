"""Describe a table in two scans, and work out which checks are worth having."""
