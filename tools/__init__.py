"""For maintainers. Nothing here is part of the collection."""
