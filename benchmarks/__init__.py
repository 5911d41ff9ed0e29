"""The commands behind the figures in docs/benchmarks.md, which credits the data.

`FEDAOI_DATA` names a folder with:

- `hripcb/`: 8 of HRIPCB's 10 designs at half their width and height, in the authors' layout.
- `splits/`: its images' stems, in `random-train.txt` and `random-test.txt` (458 and 115), and in
  `unseen-train.txt` and `unseen-test.txt` (453, and the 120 of designs 05 and 08).
- `full-size/`: 14 photos of the random test split, at their original size.
- `deeppcb/`: GitHub tangsanli5201/DeepPCB, with the official `trainval.txt` and `test.txt`.
- `transistor/`: MVTec AD's layout at 512 px, with 213 good parts to teach from, and 60 good and 40
  defective ones to test.
- `power-supply/`: 60 good pictures, and 34 that lack a part, at the places in `fault_centres.csv`.
  A call counts within 35 px of that place.
- `conveyor/line/`: 185 frames.
- `line-webcam/`: 18 frames in `reference/` and 17 in `line/`.
- `neu-det/`: 1,620 pictures in `train` and 180 in `test`, as GitHub Marfbin/NEU-DET-with-yolov8
  splits them.
- `solder/`: 515 pictures to train on and 192 to test.

Painted faults have no class. They are lines 2 px wide, spots from 12 px, faint stains and residues,
and missing pads.
"""
