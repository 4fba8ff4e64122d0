"""What Kearns and Ron (KR) and Rubinstein and Simma (RS) prove: bounds, examples,
limits and statements."""
