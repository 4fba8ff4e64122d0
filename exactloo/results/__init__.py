"""What the public calls return, and how it is shown, plotted, saved and loaded."""
