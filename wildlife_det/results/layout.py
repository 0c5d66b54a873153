"""The names of what ``predict`` writes, for the code that writes it and the code that reads it back."""

DETECTIONS = "detections.csv"
COUNTS = "counts.csv"
MEGADETECTOR = "megadetector.json"
ANNOTATED = "annotated"
MOT = "mot"
JOB = "job.json"
UNFINISHED = "unfinished"  # a folder that exists until the job has ended

DETECTION_COLUMNS = ("file", "label", "score", "x_min", "y_min", "x_max", "y_max")
VIDEO_COLUMNS = ("frame", "time_s", "track")
COUNT_COLUMNS = ("file", "status", "total", "max_in_frame")  # beside a column per class
CLASS_SUFFIX = " (class)"  # for a class that has the name of one of those
