"""The bounds, examples, limits and statements of two papers.

KR stands for Kearns and Ron, and RS for Rubinstein and Simma.
"""
