"""Choosing the store that the settings name."""

from collections.abc import Callable

from pacact_backend.settings import Settings
from pacact_backend.store.base import Store
from pacact_backend.store.bucket import Bucket
from pacact_backend.store.cache import Cache
from pacact_backend.store.home import HomeStore
from pacact_backend.store.s3 import CACHE, BucketStore, FindManifest


def open_bucket_store(
    settings: Settings, installation: Callable[[], str | None], find_manifest: FindManifest
) -> BucketStore:
    """Return the store at `settings.store_url`. Nothing is asked of it yet."""
    assert settings.store_url
    bucket = Bucket(settings.store_url, settings.store_timeout_s)
    cache = Cache(settings.home / CACHE, 1e9 * settings.store_cache_gb)
    return BucketStore(bucket, cache, installation, find_manifest)


def open_store(
    settings: Settings, installation: Callable[[], str | None], find_manifest: FindManifest
) -> Store:
    """Return the bucket if the settings name one, and otherwise the home folder."""
    if settings.store_url:
        return open_bucket_store(settings, installation, find_manifest)
    return HomeStore(settings.home)
