defaults: [folder, _self_]

# With data.root, that folder is read instead of the download.
format: yolo
download:
  name: african_wildlife
  urls: ["https://github.com/ultralytics/assets/releases/download/v0.0.0/african-wildlife.zip"]
  checksums: null  # none is published
  credit: African Wildlife by Bianca Ferreira (Kaggle, 2020), in Ultralytics' split. About 100 MB.
  licence: The source states none, and the zip is reported to hold an AGPL-3.0 licence. Ask before you pass the images on.
