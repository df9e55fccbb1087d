"""The checks and trials that users see. They join the engine, measurements, profiles and ranks."""
