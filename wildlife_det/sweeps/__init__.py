"""``-m``: planning the jobs of a grid or a search, running them, and keeping their folder."""
