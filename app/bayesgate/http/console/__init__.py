"""The operator's console: static files that call the admin API."""
