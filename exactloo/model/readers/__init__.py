"""Input files: problems, hypotheses and draws. Reading one never runs code from it."""
