"""Reading and writing labelled data sets.

`boards.dataset` runs the stages in order: `listing`, `readers`, `matching` and `splits`. Each
imports only those before it, and `parsing`.

docs/data.md has the main rules. These are the rarer ones.

- A label goes to the image that it names, beside it or in the matching `images/` folder. Failing
  that, it goes to the only image of that name, unless the folders speak against it: `lot1/001` is
  never matched to `lot2/001.jpg`. A mask is never taken for a photograph.
- An image with no box and no sign of review is left out if such images are over half of the set and
  at least three, or come five or more in a row where chance would do that under 1% of the time.
- A prediction makes the empty labels of its file or folder doubtful too. It counts as a label in a
  submitted Label Studio task, on a verified image, and once it was edited in CVAT.
- Of several annotations in Label Studio, the ground truth is used, or else the latest. In a task
  with several images, each `<Image>` must be named after its field.
- `rotation` in degrees, COCO's `bbox_mode` and a quarter turn in EXIF data are honoured, and a
  `deleted` box is dropped. An `angle`, whose unit is unknown, leaves the image out. A track number,
  `iscrowd`, `difficult`, `ignore` and `image_rotation` only give a warning.
- Boxes that seem to be scaled already to a resized image leave their images out. So do boxes that
  lie outside a quarter of the images of one size. An enlarged image with no stated size cannot be
  noticed.
- A CSV with no header is read as `image,x1,y1,x2,y2,class`, or in makesense.ai's eight columns. An
  image with `1.000` in a CSV that does not show its decimal mark is left out.

YOLO is written as `data.yaml`, `images/SPLIT/` and `labels/SPLIT/`, COCO as `images/SPLIT/` and
`annotations/instances_SPLIT.json`, VOC as `Annotations/`, `JPEGImages/` and `ImageSets/Main/`, and
CVAT as `annotations.xml` and `images/`.
"""
