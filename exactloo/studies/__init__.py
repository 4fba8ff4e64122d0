"""Problems and learners named in text."""
