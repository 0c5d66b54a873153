"""Label formats: a reader for each, and the choice between them."""
