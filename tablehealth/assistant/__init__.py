"""The Model Context Protocol front end. Only `mcp` imports it."""
