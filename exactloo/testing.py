"""An assertion for a user's tests: that simulated draws match an exact distribution."""

from exactloo.validation.validate import assert_matches

__all__ = ["assert_matches"]
