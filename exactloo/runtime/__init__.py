"""Running methods and their jobs. Nothing here knows what a job computes.

method         the contract of a method
prices         the price list, which turns a method's work into its cost
job            what a job is, and the order in which its chunks' results are merged
runner         runs the jobs of one call
executors      where chunks run: on this thread, on others, in processes or on a cluster
serialization  sending a job to another process, and running its chunks there
checkpoint     the file that lets a stopped call resume
options        the user's workers, executor, checkpoint, progress, budget and device
progress       the progress bar, and the warning of a job that is far too slow
"""
