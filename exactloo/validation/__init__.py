"""Testing anyone's draws against an exact distribution. Start at `validate.py`."""
