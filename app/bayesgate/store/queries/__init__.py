"""The statements that read and write a store's tables."""
