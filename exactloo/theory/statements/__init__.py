"""The statements of the two papers, each a row of a table: its conditions, its inequalities, its example."""
