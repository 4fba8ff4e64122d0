"""The public calls. Each checks its arguments, chooses a method, checks the cost, and runs the method."""
