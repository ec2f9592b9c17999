"""The durable queue and the processes that train."""
