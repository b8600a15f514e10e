"""Pascal VOC: an XML file of boxes for each image."""

from pathlib import Path
from xml.etree import ElementTree

from gcsearch.errors import InputError
from gcsearch.imaging.annotations.annotated import Annotated, stated_size
from gcsearch.imaging.decode import read_file
from gcsearch.imaging.regions import box_around, polygon_from
from gcsearch.imaging.text import label_name, located, number
from gcsearch.records.labels import Label, Region


def read_voc(source: Path) -> list[Annotated]:
    """The file's one image, or nothing if it is some other XML."""
    data = read_file(source)
    try:
        root = ElementTree.fromstring(data.lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"not valid XML ({error})") from error
    if root.tag.rpartition("}")[2] != "annotation":
        return []
    labels = []
    for index, element in enumerate(root.iterfind("{*}object"), 1):
        with located(f"object {index}"):
            labels.append(Label(label_name(_required(element, "name")), _region(element)))
    size = stated_size(_text(root, "size/{*}width"), _text(root, "size/{*}height"))
    image = _text(root, "filename") or source.stem
    return [Annotated(image, source, tuple(labels), size, sidecar=True)]


def _region(element: ElementTree.Element) -> Region | None:
    # The challenge counted pixels from 1, but today's tools write and convert corners unshifted.
    box = element.find("{*}bndbox")
    if box is None:
        return None
    corners = [number(_required(box, tag)) for tag in ("xmin", "ymin", "xmax", "ymax")]
    return Region(box_around(polygon_from(corners)))


def _text(element: ElementTree.Element, tag: str) -> str:
    return element.findtext("{*}" + tag, "").strip()


def _required(element: ElementTree.Element, tag: str) -> str:
    if text := _text(element, tag):
        return text
    raise InputError(f"<{tag}> is missing or empty")
