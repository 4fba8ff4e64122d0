"""The verdict on draws from anyone's simulation."""
