"""Running jobs. Nothing here knows what a job computes.

job              what a job is, and the order in which the results of its chunks are merged
runner           runs the jobs of one call; start here
executors        where chunks run: in this thread, on threads, in other processes or on a cluster
serialization    sending a job to another process, and running its chunks there
checkpoint       the file that lets a stopped call resume
options          the user's choices of workers, executor, checkpoint, progress, budget and device
progress         the progress bar, and the warning that a job is far slower than its estimate
"""
