"""`returns_early`: a call beside the work that it has launched."""
