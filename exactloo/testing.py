"""For a user's own test suite."""

from exactloo.validation.assertion import assert_matches

__all__ = ["assert_matches"]
