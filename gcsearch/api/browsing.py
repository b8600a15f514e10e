"""Page through stored images, and get their pictures."""

from collections.abc import Iterable

from gcsearch.api.handle import Handle
from gcsearch.api.objects import check_range
from gcsearch.errors import InputError
from gcsearch.records.browsing import Preview, StoredImage
from gcsearch.records.names import check_key, check_name, is_text


class Browsing(Handle):
    def browse(
        self,
        limit: int = 60,
        *,
        after: int = 0,
        containing: str = "",
        label: str | None = None,
        present: bool | None = None,
    ) -> list[StoredImage]:
        """A page of images, in the order in which they were added.

        Parameters
        ----------
        after
            The id of the previous page's last image.
        containing
            Part of the key, in either case.
        label, present
            Only images with this label and, if ``present`` is given, only those that hold the
            object or only those that do not.
        """
        from gcsearch.workflows.browsing import page

        if not is_text(containing):
            raise InputError(f"No key can hold {containing!r}.")
        return page(
            self._open(),
            limit=check_range("limit", limit, 0),
            after=check_range("after", after, 0),
            containing=containing,
            label=None if label is None else check_name("label", label),
            present=present,
        )

    def images(self, keys: Iterable[object]) -> dict[str, StoredImage]:
        """Those of the keys that are stored, with their images."""
        from gcsearch.workflows.browsing import by_keys

        return by_keys(self._open(), [check_key(key) for key in keys])

    def image(self, image_id: int) -> StoredImage:
        """The image with this `StoredImage.id`."""
        from gcsearch.workflows.browsing import by_id

        return by_id(self._open(), image_id)

    def picture(self, image_id: int, *, large: bool = False) -> bytes:
        """An upright JPEG without metadata, at working size.

        ``large`` gives one at screen size, if the image came from a file that is still the same.
        """
        from gcsearch.workflows.browsing import picture

        return picture(self._open(), image_id, large)

    @staticmethod
    def preview(content: bytes) -> Preview:
        """An image file's content as gcsearch sees it, at screen size. Stores nothing."""
        from gcsearch.workflows.browsing import preview

        return preview(content)
