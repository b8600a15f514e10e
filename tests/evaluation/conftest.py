import pytest


@pytest.fixture
def url(trained_url):
    return trained_url


@pytest.fixture
def labelled(photos, scenes):
    """The trained collection, with the test scenes, which came after training, labelled too."""
    for folder in (scenes / "test").iterdir():
        photos.label(folder, folder.name)
    return photos
