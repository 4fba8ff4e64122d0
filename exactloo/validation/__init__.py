"""Testing the draws of anyone's simulation against an exact distribution. Start at
`validate.py`."""
