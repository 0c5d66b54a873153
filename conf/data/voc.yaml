defaults: [folder, _self_]

# With data.root, that folder is read instead of the download.
format: voc
download:
  name: voc
  urls:
    - https://thor.robots.ox.ac.uk/pascal/VOC/voc2007/VOCtrainval_06-Nov-2007.tar
    - https://thor.robots.ox.ac.uk/pascal/VOC/voc2007/VOCtest_06-Nov-2007.tar
    - https://thor.robots.ox.ac.uk/pascal/VOC/voc2012/VOCtrainval_11-May-2012.tar
  checksums:  # as torchvision lists them
    - md5:c52e279531787c972589f7e41ab4ae64
    - md5:b6e924de25625d8de591ea690078ad9f
    - md5:6cd6e144f989b92b3379bac3b3de84fd
  credit: PASCAL VOC 2007 and 2012 by Everingham, Van Gool, Williams, Winn and Zisserman. About 3 GB.
  licence: The images come from Flickr, and their use must respect Flickr's terms.
