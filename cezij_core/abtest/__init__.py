"""The recurrent-event Cox model and the mean function."""
