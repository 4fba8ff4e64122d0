"""What a call returns, and its views."""
