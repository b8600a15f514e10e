import pytest
from psycopg.conninfo import conninfo_to_dict

import gcsearch
from tests.distances.shapes import add_shapes


@pytest.fixture(scope="session")
def weighted_template(new_database):
    url = new_database()
    with gcsearch.connect(url) as db:
        photos = db.collection()
        add_shapes(photos, range(40))
        add_shapes(photos, range(40, 50), labelled=False)
        photos.train_distances()
        add_shapes(photos, range(50, 60), labelled=False)
    return conninfo_to_dict(url)["dbname"]


@pytest.fixture
def weighted_url(create_database, weighted_template):
    """More shapes than a shortlist holds: 0-39 trained, 40-49 unlabelled, 50-59 added later."""
    return create_database(weighted_template)
