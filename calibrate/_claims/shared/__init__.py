"""The controls and the doubts that several claims use."""
