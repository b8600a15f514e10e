"""A named set of images, with its labels and models."""

from gcsearch.api.attachments import Attachments
from gcsearch.api.browsing import Browsing
from gcsearch.api.distances import Distances
from gcsearch.api.evaluation import Evaluations
from gcsearch.api.images import Images
from gcsearch.api.labels import Labels
from gcsearch.api.objects import Objects
from gcsearch.api.teaching import Teaching
from gcsearch.api.upkeep import Upkeep


class Collection(
    Attachments, Evaluations, Images, Labels, Upkeep, Objects, Browsing, Teaching, Distances
):
    """Get one from `Database.collection`. The first `add` or `init` creates it."""
