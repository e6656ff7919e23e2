"""Keeps the photo networks ready for the next picture."""

from functools import lru_cache

from ..engine.draft import Draft, load_draft
from ..models.catalogue import DRAFT
from . import choose


@lru_cache(1)
def draft() -> Draft:
    return load_draft(choose.path_of(DRAFT))


def free() -> None:
    draft.cache_clear()
