"""Runs trees over any number of images, a chunk at a time and in bounded memory."""

import threading
from collections.abc import Callable, Iterable

import numpy as np

from evofeatures._core.lanes import padded, padded_rows
from evofeatures._core.threads import Threads
from evofeatures._image.integrals import Chunk, bytes_per_pixel, make_chunk
from evofeatures._image.measure import measure_rows, new_totals
from evofeatures._image.regions import KINDS
from evofeatures._search.loop import Budget, OutOfTime
from evofeatures._trees.interpret import new_stack, run_trees

SEARCH_CACHE_BYTES = 2**30
_CHUNK_BYTES = 2**26
_CHUNK_IMAGES = 64
_MOST_GROUPS = 32
_PIXELS_PER_CALL = 2**26  # At worst, a median of whole images: a fraction of a second.


class ImageStack:
    """Images with the tables that measurements of some `kinds` need.

    Tables are kept up to `cache_bytes`. The rest are built again at each use.
    """

    def __init__(
        self,
        images: np.ndarray,
        pixel_range: tuple[float, float],
        kinds: Iterable[str],
        threads: Threads,
        cache_bytes: float = 0,
    ) -> None:
        self.images, self.pixel_range, self.threads = images, pixel_range, threads
        self.size: tuple[int, int] = (images.shape[1], images.shape[2])
        self.budget = Budget()  # Set it once there is a result to fall back on.
        self._tables = {KINDS[kind].table for kind in kinds}
        pixels = self.size[0] * self.size[1]
        image_bytes = pixels * bytes_per_pixel(self._tables)
        step = min(max(_CHUNK_BYTES // image_bytes, 1), _CHUNK_IMAGES)
        self.parts = [slice(i, min(i + step, len(images))) for i in range(0, len(images), step)]
        self.n_groups = min(len(self.parts), _MOST_GROUPS)
        self._cached_images = cache_bytes / image_bytes
        self._cache: dict[int, Chunk] = {}
        self._rows_per_call = _PIXELS_PER_CALL // (pixels * step) + 1
        self._own = threading.local()
        self._abandoned = False

    def __len__(self) -> int:
        return len(self.images)

    def chunk(self, part: slice) -> Chunk:
        if (chunk := self._cache.get(part.start)) is None:
            chunk = make_chunk(self.images[part], *self.pixel_range, self._tables)
            if part.stop <= self._cached_images:
                self._cache[part.start] = chunk
        return chunk

    def sweep(self, work: Callable[[int, slice, Chunk], object]) -> None:
        """Call `work(group, part, chunk)` for every part of the images.

        A group's parts come in order, so sums kept by group do not depend on the threads.
        """

        def one_group(_: int, group: int, __: int) -> None:
            try:
                for part in self.parts[group :: self.n_groups]:
                    self.check_time()
                    work(group, part, self.chunk(part))
            except KeyboardInterrupt:
                self._abandoned = True  # Or the other threads would each finish a group.
                raise

        self._abandoned = False
        self.threads.share(one_group, self.n_groups, 1)

    def check_time(self) -> None:
        if self._abandoned or self.budget.remaining() < 0:
            raise OutOfTime

    def measured(self, chunk: Chunk, rows: np.ndarray) -> np.ndarray:
        """The measurements `rows` on a chunk, as the padded columns that trees read."""
        totals = new_totals(chunk)
        values = padded_rows(len(rows), totals.shape[1], np.float64)
        for start in range(0, len(rows), self._rows_per_call):
            self.check_time()
            some = slice(start, start + self._rows_per_call)
            measure_rows(rows[some], chunk, totals, values[some])
        return values

    def outputs(self, chunk: Chunk, trees: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Each tree's output on each image of a chunk. The trees' variables index `rows`."""
        count = chunk.sums.shape[3]
        if not hasattr(self._own, "stack"):
            self._own.stack = new_stack(np.float64)
        result = padded_rows(len(trees), count, np.float64)
        run_trees(trees, self.measured(chunk, rows), padded(count), self._own.stack, result)
        return result[:, :count]
