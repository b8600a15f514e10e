import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gcsearch.errors import InputError
from gcsearch.imaging.manifest import ManifestRow, read_manifest
from gcsearch.records.labels import Box, Label, Region

CLEAN = """key,path,label,box
007,photos/é.jpg,vélo,10.5 20 1300 40
8,b.jpg,,
007,photos/é.jpg,sport car,
"""
COLUMNS = """key;path;label;x;y;width;height
007;photos/é.jpg;vélo;10,5;20;1.300;40
8;b.jpg;;;;;
007;photos/é.jpg;sport car
"""
OBJECTS = [
    {"key": "007", "path": "photos/é.jpg", "label": "vélo", "box": [10.5, 20, 1300, 40]},
    {"key": 8, "path": "b.jpg", "label": None},
    {"Key": "007", "Path": "photos/é.jpg", "labels": ["sport car", "vélo"]},
]


def read(folder, content, **options):
    path = folder / "manifest.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_manifest(path, **options)


def box_in(rows):
    return rows[0].labels[0].region.box


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        COLUMNS,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n,,,,,\n\n"),
        "sep=:\n" + CLEAN.replace(",", ":"),
        "Image\nSpring catalogue; draft, 2,,\n\n" + CLEAN,
        CLEAN.replace("key,path,label,box", " KEY,File Name,Label,Box (px)"),
        CLEAN.replace("photos/", ".\\photos\\"),
        CLEAN.replace("vélo", "ve\u0301lo").replace("sport car", "sport\u00a0car"),
        CLEAN.replace("b.jpg,,", "b.jpg,NULL,#N/A"),
        CLEAN.replace("10.5 20 1300 40", '"[10.5, 20, 1300, 40]"'),
        CLEAN.replace("10.5 20 1300 40", '"10.5,20,1300,40"'),
        CLEAN.replace("10.5 20 1300 40", '"10,5;20;1300;40"'),
        CLEAN + CLEAN,
        COLUMNS.replace("1.300", "1\u202f300"),
        COLUMNS.replace("1.300", "1.300,00"),
        COLUMNS.replace("x;y;width;height", "xmin;ymin;xmax;ymax").replace("1.300;40", "1310,5;60"),
        "\n".join(map(json.dumps, OBJECTS)),
        json.dumps(OBJECTS, indent=2),
    ],
)
def test_every_way_of_saving_gives_the_same_rows(tmp_path, content):
    labels = Label("vélo", Region(Box(10.5, 20, 1300, 40))), Label("sport car")
    assert read(tmp_path, content) == [
        ManifestRow("007", tmp_path / "photos/é.jpg", labels),
        ManifestRow("8", tmp_path / "b.jpg", ()),
    ]


def test_paths_alone_will_do(tmp_path):
    rows = read(tmp_path, "path,width,height\n../a.jpg,640,480\n/photos/b.jpg,640,480")
    assert [str(row.path) for row in rows] == [f"{tmp_path.parent}/a.jpg", "/photos/b.jpg"]
    assert {(row.key, row.labels) for row in rows} == {(None, ())}


def test_a_default_label_fills_empty_cells(tmp_path):
    rows = read(tmp_path, "path,label,box\na.jpg,,1 2 3 4\nb.jpg,dog,", label="cat")
    assert [row.labels for row in rows] == [
        (Label("cat", Region(Box(1, 2, 3, 4))),),
        (Label("dog"),),
    ]


@pytest.mark.parametrize(
    ("written", "keys"), [(["1.0", "2.0"], ["1", "2"]), (["1.0", "1.1"],) * 2, (["NA", "=1"],) * 2]
)
def test_keys_stay_text_unless_all_were_made_floats(tmp_path, written, keys):
    rows = read(tmp_path, "key,path\n" + "".join(f"{key},a.jpg\n" for key in written))
    assert [row.key for row in rows] == keys


@pytest.mark.parametrize(
    ("row", "x"), [("1.250,2,3,4", 1.25), ('"1,250",2.5,3,4', 1250), ('"1,250","2,5",3,4', 1.25)]
)
def test_other_numbers_settle_what_a_mark_means(tmp_path, row, x):
    assert box_in(read(tmp_path, f"path,label,x,y,w,h\na.jpg,cat,{row}")).x == x


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no row names a 'path' column"),
        ("path\n", "no images"),
        ("path\né.jpg".encode("cp1252"), "line 2: the byte 0xe9 .*CSV UTF-8"),
        ("key,path\n\n1,a.jpg\n1,b.jpg", "line 4: the key '1' is already that of .*a.jpg"),
        ("key,path\n1,", "line 2: the path is missing"),
        ("key,path\n4.00638E+12,a.jpg", "line 2: .*rounded"),
        ("key,path\n\x1b[2J,a.jpg", "line 2: .*unprintable"),
        ("path\nhttps://example.org/a.jpg", "line 2: .*URL"),
        ("path\nC:\\photos\\a.jpg", "line 2: .*Windows"),
        ('path,label\na.jpg,"cat\nb.jpg,dog', "line 2: .*quotes"),
        ("path,label,label\na.jpg,cat,dog", "line 2: 'label' is given twice"),
        ("path,label,box\na.jpg,cat,1,2,3,4", "line 2: .*put quotes"),
        ("path,label,box\na.jpg,cat,1 2 3", "line 2: the box '1 2 3' is not four numbers"),
        ("path,label,box\na.jpg,cat,1 2 3 inf", "line 2: 'inf' is not a number"),
        ("path,label,box\na.jpg,cat,1 2 0 4", "line 2: .*no area"),
        ("path,label,box\na.jpg,cat,.1 .2 .3 .4", "line 2: .*in pixels"),
        ("path,label,box\na.jpg,,1 2 3 4", "line 2: .*needs one label"),
        ("path;label;box\na.jpg;cat;1.250 2 3 4", "line 2: '1.250' may have decimals"),
        ('path,label,box\na.jpg,cat,"1,250 2 3 4"', "line 2: '1,250' may have decimals"),
        ('{"path": "a.jpg"}\n\n{"path": }', "line 3: not valid JSON"),
        ('{"path": "a.jpg"}\n7', "line 2: 7 is not a JSON object"),
    ],
)
def test_errors_name_the_file_line_and_value(tmp_path, content, message):
    with pytest.raises(InputError, match=f"manifest.csv: {message}"):
        read(tmp_path, content)


WORDS = st.text("abé🚲,;|\"'={[ ", min_size=1).map(lambda text: "x" + "_".join(text.split()))
BOXES = st.builds(Box, *[st.integers(8, 40_000).map(lambda quarters: quarters / 4)] * 4)


@given(st.dictionaries(WORDS, st.tuples(WORDS, BOXES), min_size=1), st.sampled_from(",;\t|"))
def test_what_a_csv_writer_writes_is_read_back(tmp_path, images, separator):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerow(["key", "path", "label", "box"])
    writer.writerows([key, key + ".jpg", label, list(box)] for key, (label, box) in images.items())
    assert read(tmp_path, text.getvalue()) == [
        ManifestRow(key, tmp_path / f"{key}.jpg", (Label(label, Region(box)),))
        for key, (label, box) in images.items()
    ]


@given(st.sampled_from([CLEAN, COLUMNS, json.dumps(OBJECTS)]), st.integers(0, 200), st.text())
def test_damage_gives_rows_or_our_error(tmp_path, content, place, patch):
    try:
        outcome = read(tmp_path, content[:place] + patch + content[place + 1 :])
    except InputError as error:
        outcome = str(error).startswith(str(tmp_path))
    assert outcome
