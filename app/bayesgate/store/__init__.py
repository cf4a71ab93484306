"""What is kept on disk or in PostgreSQL: versions and the ledger."""
