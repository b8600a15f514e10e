"""What the routes do with uploads, bad input and long work."""

import threading

import pytest

from gcsearch import NotFoundError
from gcsearch.imaging.decode import encode
from gcsearch.web.jobs import Jobs
from tests.support import scene

CAR, HOUSE = (encode(scene(name)[0]) for name in ("car", "house"))


def outcome(http, response):
    job = response.json()
    while not job["finished"]:
        job = http.get(f"api/jobs/{job['id']}").json()
    return job


def test_looking_creates_nothing(http, db):
    assert http.get("api/overview").json()["images"] == 0
    assert http.post("api/previews", content=CAR).json()["width"] == 400
    assert db.collections() == []


def test_uploads_of_one_name_do_not_replace_each_other(http, photos):
    uploads = [
        http.post("api/images", params={"filename": "photo.jpg"}, content=content).json()
        for content in (CAR, HOUSE, CAR)
    ]
    assert [upload["added"] for upload in uploads] == [True, True, False]
    assert uploads[0]["image"] == uploads[2]["image"] != uploads[1]["image"]
    assert photos.status().images == 2


def test_bad_input_gets_its_cause_in_words(http, photos):
    photos.add(CAR)
    labels = "api/images/1/labels?name=car"
    box = '{"labels": [{"name": "car", "region": {"box": [%s, 0, 9, 9]}}]}'
    for method, path, body, status, cause in [
        ("POST", "api/previews", b"not a picture", 400, "Cannot read that picture"),
        ("POST", "api/images", CAR[:900], 400, "cut short"),
        ("POST", "api/images?filename=%00", HOUSE, 400, "NUL"),
        ("GET", "api/images?containing=%00", None, 400, "No key can hold"),
        ("GET", "api/images?limit=100000", None, 422, "limit"),
        ("GET", f"api/images?after={2**70}", None, 400, "at most"),
        ("GET", "api/images/7", None, 404, "no image with the id 7"),
        ("GET", "api/model/hits?name=bus", None, 404, "no model named 'bus'"),
        ("GET", "api/model/cut?name=car&min_score=nan", None, 422, "min_score"),
        ("GET", "api/jobs/7", None, 404, "no job"),
        ("PUT", labels, box % "NaN", 422, "finite"),
        ("PUT", labels, box % "5000", 400, "outside the 400 x 300 image"),
        ("PUT", "api/images/1/labels?name=+", '{"labels": []}', 400, "cannot be empty"),
    ]:
        headers = {"Content-Type": "application/json"} if method == "PUT" else {}
        response = http.request(method, path, content=body, headers=headers)
        assert (response.status_code, cause in response.text) == (status, True), response.text
    assert (photos.labels(), photos.status().images) == ({}, 1)


def test_a_training_that_fails_says_why(http, photos):
    photos.add(CAR)
    job = outcome(http, http.post("api/model/training", params={"name": "bus"}))
    assert "labelled 'bus'" in job["error"]


def test_a_job_shows_its_progress_and_then_its_result():
    jobs, halfway, go_on = Jobs(), threading.Event(), threading.Event()

    def work(progress):
        progress("Scoring", 1, 2)
        halfway.set()
        go_on.wait()
        return "done"

    started = jobs.start(work)
    halfway.wait()
    running = jobs.watch(started.id, 0)
    assert (running.task, running.done, running.total, running.finished) == ("Scoring", 1, 2, False)
    go_on.set()
    assert jobs.watch(started.id, 60).result == "done"


def test_a_job_that_crashes_still_finishes_and_old_jobs_are_forgotten():
    jobs = Jobs()
    crashed = jobs.watch(jobs.start(lambda progress: 1 / 0).id, 60)
    assert crashed.finished
    assert "terminal" in crashed.error
    for _ in range(40):
        jobs.watch(jobs.start(lambda progress: None).id, 60)
    with pytest.raises(NotFoundError):
        jobs.watch(crashed.id, 0)
