"""The HTTP interface. Each route parses, calls the API, and returns its records."""
