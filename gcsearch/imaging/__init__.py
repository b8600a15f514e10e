"""Images, folders and annotations as users bring them."""
