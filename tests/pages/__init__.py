"""The pages and the report, without a browser."""
