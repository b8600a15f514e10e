"""Find an object, and where it is, across the images in your PostgreSQL catalogue."""
