"""The folders that training runs and sweeps leave."""
