import json
import re
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from gcsearch.errors import InputError
from gcsearch.imaging.annotations import Annotated, pair, read_annotations
from gcsearch.imaging.folders import walk
from gcsearch.records.labels import Box, Label, Region

BOX = Box(20, 10, 100, 40)
CAT = (Label("cat", Region(BOX)),)
TRIANGLE = ((20, 10), (120, 10), (70, 50))
VOC = """<annotation><filename>a.jpg</filename><size><width>200</width><height>100</height></size>
<object><name>cat</name>
<part><name>ear</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox></part>
<bndbox><xmin>20</xmin><ymin>10</ymin><xmax>120</xmax><ymax>50.0</ymax></bndbox></object>
</annotation>"""
YOLO = "1 0.35 0.3 0.5 0.4\n"
NAMES = {"classes.txt": "dog\ncat\n"}


def coco(**annotation):
    return {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 200, "height": 100}],
        "categories": [{"id": 7, "name": "cat"}],
        "annotations": [{"image_id": "1", "category_id": 7, **annotation}],
    }


def labelme(*shapes):
    return {"imagePath": "..\\a.jpg", "shapes": [{"label": "cat", **shape} for shape in shapes]}


def mask(*patches, mode="L", ground=0):
    image = Image.new(mode, (200, 100), ground)
    if mode == "P":
        image.putpalette(np.random.default_rng(0).integers(0, 200, 768).tolist())
    for value, (x, y, width, height) in patches:
        image.paste(value, (x, y, x + width, y + height))
    return image


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Image.Image):
            content.save(path)
        elif isinstance(content, bytes):
            path.write_bytes(content)
        else:
            path.write_bytes(
                (content if isinstance(content, str) else json.dumps(content)).encode()
            )
    return folder


def labels(folder, files, label=None):
    (annotated,) = read_annotations(write(folder, files), label)
    return annotated.labels_for(200, 100)


def boxes(found):
    return sorted((label.name, label.region.box) for label in found)


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": coco(bbox=BOX), "info.json": [1], "notes.xml": "<notes/>"},
        {"a.json": coco(bbox=BOX), "captions.json": coco(caption="A cat.")},
        {"a.JSON": json.dumps(coco(bbox=[120, 50, -100, -40])).encode("utf-8-sig")},
        {"a.json": labelme({"shape_type": "rectangle", "points": [[120, 10], [20, 50]]})},
        {"Annotations/a.xml": VOC, "ImageSets/train.txt": "000005 -1", "a.png": mask()},
        {"a.xml": VOC.encode("utf-16")},
        {"a.xml": VOC.replace("<annotation>", '<annotation xmlns="urn:voc">')},
        {"a.xml": VOC.replace(">200<", ">0<").replace("50.0", " 50,0 ")},
        {"a.txt": YOLO, "README.txt": "Café".encode("cp1252"), "empty.txt": "", **NAMES},
        {"a.txt": YOLO.encode("utf-16"), "obj.names": "dog\r\ncat\r\n\r\n".encode("utf-8-sig")},
        {"a.txt": "# class x y w h\r\n\r\n1\t0,35\t0,3\t0,5\t0,4\r\n", **NAMES},
        {"a.txt": "1.0,0.35,.3,5e-1,0.4,0.97", **NAMES},
        {"labels/train/a.txt": YOLO, "data.yaml": "names: [no, cat]", "ci.yml": "{{"},
        {"a.txt": YOLO[:-1] + " .3 .3 2", "x.yaml": "kpt_shape: [1, 3]\nnames: {1: cat}"},
    ],
)
def test_each_format_as_it_is_saved_gives_the_box(tmp_path, files):
    assert labels(tmp_path, files) == CAT


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": coco(bbox=BOX, segmentation=[[20, 10, 120, 10, 70, 50], [1, 1]])},
        {"a.json": coco(segmentation=[20, 10, 120, 10, 70, 50])},
        {"a.json": labelme({"points": TRIANGLE})},
        {"a.txt": "1 0.1 0.1 0.6 0.1 0.35 0.5", **NAMES},
    ],
)
def test_each_format_gives_the_outline(tmp_path, files):
    assert labels(tmp_path, files) == (Label("cat", Region(BOX, (TRIANGLE,))),)


@pytest.mark.parametrize(
    "document",
    [
        coco(bbox=BOX, iscrowd=1),
        coco(bbox=[5, 5, 0, 9]),
        coco(segmentation={"size": [100, 200], "counts": [20_000]}),
        labelme({"shape_type": "point", "points": [[5, 5]]}),
    ],
)
def test_what_marks_no_single_object_still_labels_the_image(tmp_path, document):
    assert labels(tmp_path, {"a.json": document}) == (Label("cat"),)


def test_labelme_circles_and_groups(tmp_path):
    circle = {"shape_type": "circle", "points": [[150, 50], [153, 54]]}
    document = labelme(circle, circle | {"group_id": 0}, {"points": TRIANGLE, "group_id": 0})
    alone, group = labels(tmp_path, {"a.json": document})
    assert alone.region.box == (145, 45, 10, 10)
    assert (group.region.box, len(group.region.outline)) == ((20, 10, 135, 45), 2)


def test_a_class_list_stands_for_its_folder(tmp_path):
    write(tmp_path, {"labels/a.txt": YOLO, "a.yaml": "names: [a, b]", "b.yaml": "names: [a, cat]"})
    assert read_annotations(tmp_path / "b.yaml")[0].labels_for(200, 100) == CAT
    with pytest.raises(InputError, match="list different classes"):
        read_annotations(tmp_path)


def test_a_label_names_the_only_yolo_class(tmp_path):
    assert labels(tmp_path, {"a.txt": "0" + YOLO[1:]}, "cat") == CAT


def compressed(runs):
    text = ""
    for index, run in enumerate(runs):
        value = run - (runs[index - 2] if index > 2 else 0)
        length = next(n for n in range(1, 9) if -(32**n) <= 2 * value < 32**n)
        digits = [value % 32**length // 32**place % 32 for place in range(length)]
        text += "".join(chr(80 + digit) for digit in digits[:-1]) + chr(48 + digits[-1])
    return text


@given(arrays(bool, (5, 8)).filter(np.any), st.booleans())
def test_run_lengths_give_the_masks_box(tmp_path, cells, compress):
    pixels = cells.repeat(20, axis=0).repeat(25, axis=1)
    runs = [0] * int(pixels[0, 0]) + [
        len(list(run)) for _, run in groupby(pixels.T.ravel().tolist())
    ]
    segmentation = {"size": [100, 200], "counts": compressed(runs) if compress else runs}
    (label,) = labels(tmp_path, {"a.json": coco(segmentation=segmentation)})
    rows, columns = np.nonzero(pixels)
    assert label.region.box == (columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1)
    assert all(pixels[int(y), int(x)] for ring in label.region.outline for x, y in ring)


@pytest.mark.parametrize(
    ("files", "label"),
    [
        ({"cat/a.png": mask((255, BOX))}, None),
        ({"cat/a_mask.png": mask((1, BOX), mode="1")}, None),
        ({"cat/a.png": mask((1, BOX))}, None),
        ({"cat/a.jpg": mask((255, BOX))}, None),
        ({"cat/a.png": mask((90, (19, 9, 102, 42)), (255, BOX))}, None),
        ({"cat/a.png": mask((65535, BOX), mode="I;16")}, None),
        ({"cat/a.png": mask(("red", BOX), mode="RGB")}, None),
        ({"cat/a.png": mask(("blue", BOX), mode="RGBA")}, None),
        ({"masks/a.png": mask((255, BOX), (255, (190, 90, 2, 2)))}, "cat"),
        ({"masks/a.png": mask((255, BOX), (0, (60, 0, 2, 100)))}, "cat"),
        ({"masks/a.png": mask((1, BOX)), **NAMES}, "cat"),
        ({"masks/a.png": mask((255, BOX)), "classes.txt": "background\ncat"}, None),
    ],
)
def test_binary_masks(tmp_path, files, label):
    assert boxes(labels(tmp_path, files, label)) == [("cat", BOX)]
    assert read_annotations(tmp_path, label)[0].image == "a"


DOGS = Box(150, 10, 20, 20), Box(150, 60, 20, 20)
INDEXED = (255, (18, 8, 104, 44)), (2, BOX), (1, DOGS[0]), (1, DOGS[1])


@pytest.mark.parametrize(
    "files",
    [
        {"a.png": mask(*INDEXED, mode="P"), "classes.txt": "background\ndog\ncat"},
        {"x/a.png": mask(*INDEXED), "class_names.txt": "__ignore__\n_background_\ndog\ncat"},
        {
            "a.png": mask(("white", BOX), ("blue", DOGS[0]), ("blue", DOGS[1]), mode="RGB"),
            "labelmap.txt": "# label:color\nbackground:0,0,0::\ndog:0,0,255::\ncat:255,255,255::",
        },
    ],
)
def test_indexed_masks(tmp_path, files):
    assert boxes(labels(tmp_path, files)) == [("cat", BOX), ("dog", DOGS[0]), ("dog", DOGS[1])]


NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (50, 50), np.uint8))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes.txt": "hello"}, "holds no annotations"),
        ({"a.xml": VOC, "b.json": coco()}, "several formats: Pascal VOC .*, COCO"),
        ({"a.json": '{\n"images": ['}, "a.json: not valid JSON .*line 2"),
        ({"a.json": coco(category_id=8)}, r"a.json: annotations\[0\]: .* category_id 8"),
        ({"a.json": coco(bbox=[1, 2, 3])}, r"\[1, 2, 3\] is not 4 numbers"),
        ({"a.json": coco(bbox=[300, 2, 3, 4])}, "a.json: .*outside the 200 x 100 image"),
        ({"a.json": coco(segmentation=[[1, 2, 3]])}, "not .x, y. pairs"),
        ({"a.json": coco(segmentation={"size": [9, 9], "counts": "5"})}, "do not add up"),
        ({"a.json": coco(segmentation={"size": [1e6, 1e6], "counts": [1e12]})}, "over the limit"),
        ({"a.xml": VOC[:-5]}, "a.xml: not valid XML .*line 5"),
        ({"a.xml": VOC.replace("120", "")}, "a.xml: object 1: <xmax> is missing"),
        ({"a.xml": VOC.replace(">200<", ">150<")}, "150 x 100, but the image is 200 x 100"),
        ({"a.xml": VOC.replace(">200<", ">50<")}, "EXIF"),
        ({"a.txt": YOLO}, "a.txt: line 1: class 1 has no name"),
        ({"a.txt": YOLO + "2" + YOLO[1:], **NAMES}, "line 2: class 2 is not among the 2"),
        ({"a.txt": "1 70 30 100 40", **NAMES}, "line 1: 100 is not a share"),
        ({"a.txt": "1 0.5 0.5 0.5", **NAMES}, "found 4 numbers"),
        ({"a.txt": "1 0.5 nan 0.5 0.5", "b.txt": YOLO, **NAMES}, "'nan' is not a number"),
        ({"a.txt": YOLO, "classes.txt": "dog\n\ncat"}, "empty line after 'dog'"),
        ({"masks/a.png": mask((255, BOX))}, "nothing says what this mask shows"),
        ({"cat/a.png": mask(*INDEXED, mode="P")}, "nothing says what this mask shows"),
        ({"cat/a.png": NOISE}, "a.png: this looks like a photo"),
        ({"cat/a.jpg": NOISE}, "a.jpg: this looks like a photo"),
    ],
)
def test_errors_name_the_place_and_cause(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        labels(tmp_path, files)


def test_entities_in_xml_read_no_other_file(tmp_path):
    write(tmp_path, {"private": "secret"})
    doctype = f'<!DOCTYPE annotation [<!ENTITY x SYSTEM "{tmp_path}/private">]>'
    with pytest.raises(InputError, match="not valid XML"):
        labels(tmp_path, {"a.xml": doctype + VOC.replace("cat", "&x;")})


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=5,
)
DOCUMENTS = [
    coco(bbox=BOX, segmentation=[[1, 2, 3, 4, 5, 6]], iscrowd=0),
    coco(segmentation={"size": [2, 2], "counts": [1, 3]}),
    labelme({"shape_type": "circle", "points": [[1, 2], [3, 4]], "group_id": 1}),
]


@given(st.sampled_from(DOCUMENTS), st.data(), VALUES)
def test_json_of_any_shape_gives_labels_or_our_error(tmp_path, document, data, value):
    document = node = json.loads(json.dumps(document))
    while True:
        key = data.draw(st.sampled_from(list(node if isinstance(node, dict) else range(len(node)))))
        if not isinstance(node[key], dict | list) or data.draw(st.integers(0, 3)) == 3:
            break
        node = node[key]
    node[key] = value
    try:
        found = read_annotations(write(tmp_path, {"a.json": document}))
        outcome = [annotated.labels_for(200, 100) for annotated in found]
    except InputError as error:
        outcome = str(error).startswith(str(tmp_path))
    assert outcome


@given(st.integers(50, 4000), st.integers(50, 4000), st.floats(0.1, 5))
def test_a_resized_image_gets_resized_boxes_within_it(width, height, factor):
    box = Box(width / 2, -10, width, height / 2 + 10)
    annotated = Annotated("a", Path("a.xml"), (Label("cat", Region(box)),), (width, height))
    across, down = round(width * factor), round(height * factor)
    (label,) = annotated.labels_for(across, down)
    assert label.region.box == pytest.approx((across / 2, 0, across / 2, down / 2), abs=0.011)


def real_labels(annotations, images):
    pairing = pair(read_annotations(annotations), [found.path for found in walk(images)])
    assert not pairing.unmatched
    assert not pairing.ambiguous
    found = {}
    for path, (annotated,) in pairing.by_path.items():
        with Image.open(path) as image:
            found[path] = annotated.labels_for(*image.size)
    return found


@pytest.mark.parametrize(("kind", "count"), [("pascalvoc", 100), ("yolo", 100), ("labelme", 19)])
def test_real_exports_agree_with_coco(shared_data, kind, count):
    folder = shared_data / "formats/annotations"
    expected, found = (real_labels(folder / name, folder / "images") for name in ("coco", kind))
    assert sum(map(len, expected.values())) == 273
    assert len(found) == count
    assert all(boxes(found[path]) == boxes(expected[path]) for path in found)


def test_real_outlines(shared_data):
    found = real_labels(shared_data / "clutter/train", shared_data / "clutter")
    assert len(found) == 407
    assert sum(bool(label.region.outline) for labels in found.values() for label in labels) == 422


def test_real_classes_that_share_file_names(shared_data):
    found = real_labels(shared_data / "paper/train/instances.json", shared_data / "paper")
    assert len(found) == 1018
    assert all(re.search(f"/train/{label.name}/", path) for path, (label,) in found.items())
