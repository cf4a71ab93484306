"""Headers, multiparts and transfer encodings: the steps of the first kernel."""
