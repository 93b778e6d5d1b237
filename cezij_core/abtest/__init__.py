"""The recurrent-event Cox model, mean functions and planning, as sums over blocks of events."""
