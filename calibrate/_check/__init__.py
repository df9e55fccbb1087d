"""What a user's loop touches. It joins the engine, the measurements, profiles and ranks."""
