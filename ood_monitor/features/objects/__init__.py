"""The objects in a sweep: finding their points, and describing them."""
