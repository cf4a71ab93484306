"""The running service: its processes, the model in shared memory, and the calls between them."""
