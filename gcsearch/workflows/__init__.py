"""Jobs that join the numeric packages to the database."""
