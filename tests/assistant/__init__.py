"""Suggestions, and what an assistant may see and do."""
