"""Files on disk: images, video, tables, file names and safe writing. Imports no torch."""
