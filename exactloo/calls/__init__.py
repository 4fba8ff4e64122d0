"""The public calls: check the request, choose a method, run it, check the sum."""
