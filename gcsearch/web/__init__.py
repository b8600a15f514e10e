"""The pages: a server for teaching in the browser, and reports that need none."""
