"""Speed and size at 1,000 to 100,000 images, beside pgvector on the same server."""
