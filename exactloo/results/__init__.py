"""The objects that the public calls return, and how they are shown, plotted, saved and
loaded."""
