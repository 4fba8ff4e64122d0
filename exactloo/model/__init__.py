"""What a user states: samplings, learners and quantities, joined in a request."""
