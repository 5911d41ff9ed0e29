"""One small labelled set, written by hand in each format as its own tool lays it out."""

import json

import numpy as np
from PIL import Image

from boards.dataset import read_dataset
from boards.images import encode_image
from tests.support.boards import board

SIZE = WIDTH, HEIGHT = 200, 100
CLASSES = ["short", "mouse_bite", "open_circuit"]
BOARDS = {
    "a": [("short", (10.5, 20, 50, 60.25)), ("mouse_bite", (120, 10, 160, 40))],
    "bö 1": [("open_circuit", (0, 50, 30, 100))],
    "clean": [],
}


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str | bytes) else json.dumps(content, ensure_ascii=False)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def put_image(path, size=SIZE, **options):
    """Noise that depends on the file's name, so that only namesakes are identical."""
    path.parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(list(path.name.encode())).integers(0, 256, (8, 8, 3), np.uint8)
    Image.fromarray(noise).resize(size).save(path, **options)
    return path


def put_images(folder, boards, pattern="{}.jpg"):
    for name in boards:
        put_image(folder / pattern.format(name))


def yolo(root, boards=BOARDS):
    put_images(root / "images/train", boards)
    put(root / "data.yaml", f"train: images/train\nnames: [{', '.join(CLASSES)}]\n")
    for name, boxes in boards.items():
        rows = [
            f"{CLASSES.index(label)} {(x1 + x2) / 2 / WIDTH:.6f} {(y1 + y2) / 2 / HEIGHT:.6f} "
            f"{(x2 - x1) / WIDTH:.6f} {(y2 - y1) / HEIGHT:.6f}\n"
            for label, (x1, y1, x2, y2) in boxes
        ]
        put(root / f"labels/train/{name}.txt", "".join(rows))


def voc(root, boards=BOARDS):
    put_images(root / "JPEGImages", boards)
    for name, boxes in boards.items():
        objects = "".join(
            f"<object><name>{label}</name>\n<bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin>"
            f"<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>\n"
            for label, (x1, y1, x2, y2) in boxes
        )
        head = f"<filename>{name}.jpg</filename><size><width>200</width><height>100</height></size>"
        put(root / f"Annotations/{name}.xml", f"<annotation>{head}\n{objects}</annotation>\n")


def coco(root, boards=BOARDS):
    put_images(root / "images", boards)
    images = [
        {"id": at, "file_name": f"images/{name}.jpg", "width": WIDTH, "height": HEIGHT}
        for at, name in enumerate(boards)
    ]
    annotations = [
        {"image_id": at, "category_id": 9 - CLASSES.index(label), "bbox": [x, y, x2 - x, y2 - y]}
        for at, boxes in enumerate(boards.values())
        for label, (x, y, x2, y2) in boxes
    ]
    categories = [{"id": 9 - at, "name": name} for at, name in enumerate(CLASSES)]
    document = {"images": images, "annotations": annotations, "categories": categories}
    put(root / "annotations/instances.json", document)


def cvat(root, boards=BOARDS):
    put_images(root / "images", boards)
    text = '<?xml version="1.0"?>\n<annotations><version>1.1</version>\n'
    for name, boxes in boards.items():
        text += f'<image name="{name}.jpg" width="200" height="100">\n'
        for label, (x1, y1, x2, y2) in boxes:
            text += f'<box label="{label}" xtl="{x1}" ytl="{y1}" xbr="{x2}" ybr="{y2}"/>\n'
        text += "</image>\n"
    put(root / "annotations.xml", text + "</annotations>\n")


def studio_region(**value):
    return {"original_width": WIDTH, "original_height": HEIGHT, "value": value}


def label_studio(root, boards=BOARDS):
    put_images(root / "photos", boards)
    tasks = []
    for at, (name, boxes) in enumerate(boards.items(), 1):
        result = [
            studio_region(x=x / 2, y=y, width=(x2 - x) / 2, height=y2 - y, rectanglelabels=[label])
            for label, (x, y, x2, y2) in boxes
        ]
        address = f"/data/upload/3/0a1b2c3d-{name.replace(' ', '%20')}.jpg"
        tasks.append({"id": at, "data": {"image": address}, "annotations": [{"result": result}]})
    put(root / "project-3.json", tasks)


def labelme(root, boards=BOARDS):
    put_images(root, boards)
    for name, boxes in boards.items():
        shapes = [
            {"label": label, "shape_type": "rectangle", "points": [box[2:], box[:2]]}
            for label, box in boxes
        ]
        put(root / f"{name}.json", {"shapes": shapes, "imagePath": f"{name}.jpg"})


def deeppcb(root, boards=BOARDS):
    put_images(root / "group1/1", boards, "{}_test.jpg")
    put_images(root / "group1/1", boards, "{}_temp.jpg")
    kinds = {"open_circuit": 1, "short": 2, "mouse_bite": 3}
    for name, boxes in boards.items():
        rows = [f"{x1} {y1} {x2} {y2} {kinds[label]}\n" for label, (x1, y1, x2, y2) in boxes]
        put(root / f"group1/1_not/{name}.txt", "".join(rows))


def table(root, boards=BOARDS):
    put_images(root / "images", boards)
    text = "filename,class,xmin,ymin,xmax,ymax\n"
    for name, boxes in boards.items():
        for label, box in boxes or [("", ("",) * 4)]:
            text += f"images/{name}.jpg,{label},{','.join(map(str, box))}\n"
    put(root / "boxes.csv", text)


WRITERS = {
    "yolo": yolo,
    "voc": voc,
    "coco": coco,
    "cvat": cvat,
    "label-studio": label_studio,
    "labelme": labelme,
    "deeppcb": deeppcb,
    "csv": table,
}


def divided(root, *folders):
    """Two boards in each folder, named after it."""
    put(root / "classes.txt", "short\n")
    for at, folder in enumerate(folders):
        for number in range(2):
            picture = encode_image(board(2 * at + number, 1)[0])
            put(root / f"images/{folder}/{folder}{number}.jpg", picture)
            put(root / f"labels/{folder}/{folder}{number}.txt", "0 .5 .5 .1 .1\n")
    return root


def label_files(root):
    return sorted(path for path in root.rglob("*.*") if path.suffix not in (".jpg", ".png"))


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def boards_of(samples):
    """Samples in the shape of BOARDS."""
    return {
        sample.image.stem.removesuffix("_test"): [
            (label, tuple(round(side, 2) for side in box))
            for label, box in zip(sample.boxes.labels, sample.boxes.xyxy.tolist(), strict=True)
        ]
        for sample in samples
    }


def read(path, **options):
    """The boards, and the problems as one text."""
    dataset = read_dataset(path, **options)
    return boards_of(dataset.samples), "\n".join(dataset.problems)
