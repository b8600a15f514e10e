import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from psycopg.conninfo import conninfo_to_dict

import gcsearch
from gcsearch.features.neural import loading
from gcsearch.features.neural.network import Network
from gcsearch.features.neural.weights import Weights
from tests.support import overlap, scene

RESOLUTION = 168


@pytest.fixture(scope="module")
def template(new_database, scenes):
    url = new_database()
    with gcsearch.connect(url) as db:
        photos = db.collection()
        photos.init("neural", resolution=RESOLUTION)
        photos.add(scenes / "train/bicycle/0.jpg")
        photos.add(scenes / "train", label_from_folder=True)
        photos.train("bicycle")
        photos.add(scenes / "test")
    return conninfo_to_dict(url)["dbname"]


@pytest.fixture
def url(create_database, template):
    return create_database(template)


@pytest.fixture
def no_network(monkeypatch):
    monkeypatch.setattr(Network, "look", lambda *_: pytest.fail("The network ran."))


@pytest.fixture
def folder(tmp_path):
    """The default weights, as a folder of the user's."""
    (tmp_path / "weights").mkdir()
    for file in Weights.find(loading.DEFAULT_WEIGHTS).folder.iterdir():
        (tmp_path / "weights" / file.name).symlink_to(file.resolve())
    return tmp_path / "weights"


def unseen(hits):
    return [hit for hit in hits if "/test/" in hit.key]


def box_of(hit):
    *_, name, file = hit.key.split("/")
    return scene(name, f"test/{file.removesuffix('.jpg')}")[1]


def close_up(name, variant):
    pixels, box = scene(name, variant)
    left, top, width, height = map(int, box)
    return pixels[top : top + height, left : left + width]


def in_a_corner(name):
    """A scene of a house with the object at half its size, and the object's box."""
    pixels, small = np.array(scene("house", "around")[0]), close_up(name, "small")[::2, ::2]
    pixels[: len(small), : small.shape[1]] = small
    return pixels, (0, 0, *small.shape[1::-1])


def test_labels_alone_find_and_box_the_common_object(photos, no_network):
    hits = unseen(photos.search("bicycle", None))
    assert all("/bicycle/" in hit.key for hit in hits[:5])
    assert sum(hit.match for hit in hits[:5]) >= 4
    assert not any(hit.match for hit in hits[5:])
    assert sum(overlap(hit.box, box_of(hit)) >= 0.4 for hit in hits[:5]) >= 3


@pytest.mark.parametrize("booster", ["joint", "adaboost"])
def test_boxes_teach_without_the_network(photos, scenes, booster, no_network):
    for number in range(8):
        box = scene("car", f"train/{number}")[1]
        photos.label(scenes / f"train/car/{number}.jpg", "car", regions=[gcsearch.Region(box)])
    photos.train("car", booster=booster)
    best = unseen(photos.search("car", None))[:5]
    assert sum("/car/" in hit.key and overlap(hit.box, box_of(hit)) >= 0.5 for hit in best) >= 3


def test_the_whole_image_only_adds_to_images_about_the_object(photos, sql):
    photos.add({f"!{n}": close_up("bicycle", n) for n in range(4)}, label="bicycle")
    assert photos.train("bicycle", examples=4).contexts == 1  # Too few negatives, so far.
    photos.add({f"house {n}": scene("house", n)[0] for n in range(80)}, label="house")
    photos.add({"near": close_up("bicycle", "new"), "far": in_a_corner("bicycle")[0]})
    assert photos.train("bicycle", examples=4, contexts=1).contexts == 1
    alone = {hit.key: hit for hit in photos.search("bicycle", None)}
    assert photos.train("bicycle", examples=4).contexts == 2
    both = {hit.key: hit for hit in photos.search("bicycle", None)}
    gains = {key: both[key].score - hit.score for key, hit in alone.items()}
    assert gains["near"] > gains["far"] >= 0
    assert min(gains.values()) == np.median(list(gains.values())) == 0
    assert all(both[key].box == hit.box for key, hit in alone.items())

    scores = pytest.approx({key: hit.score for key, hit in both.items()})
    assert dict(sql("SELECT key, score FROM gcsearch.scan('bicycle')")) == scores
    assert photos.locate("bicycle", "near")[0].score == both["near"].score
    assert photos.explain("bicycle", "near").regions[0].score == alone["near"].score
    with pytest.raises(gcsearch.InputError, match="at most two contexts"):
        photos.train("bicycle", contexts=3)

    # An example that is small in its frame says nothing of whole images.
    pixels, box = in_a_corner("car")
    photos.add(pixels, key="small")
    photos.label("small", "toy", regions=[gcsearch.Region.from_box(box)])
    assert photos.train("toy").contexts == 1


def test_sql_scans_to_the_same_scores(photos, sql, no_network):
    stored = {hit.key: hit.score for hit in photos.search("bicycle", None)}
    assert dict(sql("SELECT key, score FROM gcsearch.scan('bicycle')")) == pytest.approx(stored)
    assert photos.scan("bicycle") == pytest.approx(stored)
    assert not photos.check().damage


def test_two_objects_are_both_located(photos):
    (left, one), (right, other) = scene("bicycle", "left"), scene("bicycle", "right")
    rows = min(len(left), len(right))
    photos.add(np.hstack([left[:rows], right[:rows]]), key="pair")
    boxes = sorted(found.box for found in photos.locate("bicycle", "pair")[:2])
    assert overlap(boxes[0], one) > 0.2
    assert overlap(boxes[1], other._replace(x=other.x + left.shape[1])) > 0.2


def test_a_correction_lowers_its_image(photos, no_network):
    wrong = unseen(photos.search("bicycle", None))[0]
    photos.label(wrong.key, "bicycle", present=False)
    photos.train("bicycle")
    assert photos.scan("bicycle")[wrong.key] < wrong.score / 2


def test_one_image_is_enough_to_start_from(db, scenes):
    photos = db.collection("tiny")
    photos.init("neural", resolution=RESOLUTION)
    photos.add(scenes / "train/sailboat/0.jpg", label="sailboat")
    photos.train("sailboat")
    photos.add(np.full((40, 60, 3), (200, 30, 30), np.uint8), key="blank")
    photos.add([scenes / f"test/{name}/0.jpg" for name in ("house", "sailboat")])
    hits = photos.search("sailboat", None)
    assert "/sailboat/" in unseen(hits)[0].key
    assert (hits[-1].key, hits[-1].score) == ("blank", 0)


def test_a_mark_that_no_region_fits_is_cut_out(photos, scenes):
    key = scenes / "train/house/0.jpg"
    x, y, width, height = scene("house", "train/0")[1]
    sliver = gcsearch.Region(gcsearch.Box(x, y + height / 2, width, 3))
    photos.label(key, "sliver", regions=[sliver])
    assert photos.train("sliver").examples == 1


def test_similarity_needs_no_second_pass(photos, sql, scenes, no_network):
    assert photos.train_distances().images == 32
    key = str(scenes / "test/house/0.jpg")
    near = photos.similar(key=key, limit=5)
    assert all("/house/" in one.key for one in near)
    assert sql("SELECT key FROM gcsearch.similar_to(%s, 5)", key) == [(one.key,) for one in near]
    vote = photos.classify(key=key)
    assert (vote.label, len(vote.neighbours)) == ("house", 8)  # Once trained, all of them vote.
    assert sql("SELECT * FROM gcsearch.classify(%s)", key) == [
        ("house", pytest.approx(vote.confidence), [one.key for one in vote.neighbours])
    ]


def test_commands_explain_evaluate_and_compare(cli, scenes, tmp_path):
    image, other = scenes / "test/bicycle/0.jpg", scenes / "train/bicycle/0.jpg"
    explained = cli("explain", "bicycle", image, "--out", tmp_path / "why.png", "--json").json()
    assert 0.5 < explained["regions"][0]["score"] <= explained["score"]
    assert (tmp_path / "why.png").stat().st_size
    assert cli("explain", "--between", other, image, "--out", tmp_path / "near.png").status == 0
    assert cli("evaluate", "car", "--json").json()["average_precision"] > 0.8
    copy = shutil.copy(image, tmp_path)
    assert cli("similar", copy, "--json").json()[0]["distance"] == 0
    assert cli("classify", image, "--json").json()[0]["label"] == "bicycle"


def test_find_learns_from_one_example(cli, scenes):
    settings = "--features", "neural", "--resolution", RESOLUTION
    like = scenes / "train/house/0.jpg"
    hits = cli("find", scenes / "test", "--like", like, *settings, "--json").json()
    assert sum("/house/" in hit["key"] for hit in hits[:5]) >= 4


def test_a_collection_keeps_to_its_network(db, photos, folder, scenes, tmp_path):
    assert photos.init(weights=folder).network.weights == str(folder)
    with pytest.raises(gcsearch.InputError, match="keeps its resolution of 168"):
        photos.init(resolution=224)
    photos.export_model("bicycle", tmp_path / "model.json")

    content = bytearray((folder / "model.safetensors").read_bytes())
    content[-4] ^= 1
    (folder / "model.safetensors").unlink()
    (folder / "model.safetensors").write_bytes(content)
    with pytest.raises(gcsearch.WeightsError, match="built with other weights"):
        photos.init(weights=folder)
    with pytest.raises(gcsearch.WeightsError, match="built with other weights"):
        photos.add(scene("car", "new")[0])
    db.collection("other").init("neural", weights=folder)
    with pytest.raises(gcsearch.WeightsError, match="trained with other weights"):
        db.collection("other").import_model(tmp_path / "model.json")
    assert photos.import_model(tmp_path / "model.json", "copy").name == "copy"


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("model.safetensors", None, "no other format is read"),
        ("model.safetensors", b"version https://git-lfs", "Cannot read"),
        ("config.json", json.dumps({"model_type": "vit"}).encode(), "cannot run"),
        ("config.json", b"[", "Cannot read"),
    ],
)
def test_unusable_weights_make_no_collection(db, folder, file, content, cause):
    (folder / file).unlink()
    if content:
        (folder / file).write_bytes(content)
    with pytest.raises(gcsearch.WeightsError, match=cause):
        db.collection("new").init("neural", weights=folder)
    assert db.collection("new").status().features is None


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--features", "neural", "--resolution", 14], "from 112 to 1344"),
        (["--features", "neural", "--weights", "/no/such/folder"], "There is no folder"),
        (["--features", "neural", "--weights", __file__], "give the folder"),
        (["--resolution", 224], "add `--features neural`"),
    ],
)
def test_bad_settings_are_refused(cli, arguments, cause):
    outcome = cli("--collection", "new", "init", *arguments)
    assert outcome.status == 1
    assert cause in " ".join(outcome.err.split())


def test_only_describing_needs_the_extra(url):
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["huggingface_hub", "onnx", "onnxruntime", "safetensors"]))
import gcsearch, numpy
photos = gcsearch.connect({url!r}).collection()
hits, scores = photos.search("bicycle"), photos.scan("bicycle")
print(photos.status().network.resolution, len(hits), len(scores))
photos.add(numpy.eye(50, dtype="uint8") * 255)
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ran.stdout == "168 20 52\n"
    assert "pip install '.[neural]'" in ran.stderr
