"""The parts of ``-m``: planning jobs, launching them through Hydra, and keeping their folder."""
