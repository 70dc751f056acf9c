"""How a request reaches a server: HTTP, replicas, and the signs of a run gone wrong."""
