"""The pages as HTML, for the server and for a static report."""
