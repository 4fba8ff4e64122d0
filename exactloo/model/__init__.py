"""What a user states: problems, learners, quantities and the request that joins
them."""
