"""Ways in: HTTP, the gateway protocols and the command line. Doors only translate."""
