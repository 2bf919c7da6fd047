from datetime import timedelta

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage, default_storage
from django.db import transaction
from django.db.models import F

from eventail import sweepers
from eventail.files import storage
from eventail.files.listing import names_after
from eventail.files.models import File, Picture
from eventail.files.tasks import prune_files
from tests.eventail.helpers import other_connection, states, work
from tests.support import s3

pytestmark = pytest.mark.usefixtures("db", "folder")


@pytest.fixture
def picture(team):
    return Picture.objects.create(session=team.sessions.create(title="Keynote"))


def stored(picture=None):
    file = storage.store(ContentFile(b"x"), "small")
    if picture:
        storage.attach(file, picture)
    return file


def prune(hours_later=0):
    File.objects.update(unreferenced_since=F("unreferenced_since") - timedelta(hours=hours_later))
    prune_files.enqueue()
    work()


@pytest.mark.slow
def test_a_bucket_of_over_1000_objects_loses_only_the_sites_unreferenced_ones(bucket, picture):
    foreign = ["backup", "eventail-old/a", "eventail/../backup", "other/eventail/a"]
    ours = [f"eventail/public/{number:04}" for number in range(1051)]
    s3.fill(bucket, foreign + ours)
    unreferenced = set(ours[::10])
    File.objects.bulk_create(File(name=name, picture=picture) for name in {*ours} - unreferenced)
    prune()
    assert len(list(bucket.objects.all())) == 1055
    assert len(states(prune_files)) >= 3
    prune(hours_later=25)
    assert {entry.key for entry in bucket.objects.all()} == {*foreign, *ours} - unreferenced


def test_an_empty_page_from_a_bucket_that_has_more_does_not_end_the_listing(bucket):
    s3.fill(bucket, ["eventail/deleted", "eventail/kept"])

    def empty_the_first_page(parsed, **_):
        if parsed["IsTruncated"]:
            del parsed["Contents"]

    events = default_storage.connection.meta.client.meta.events
    events.register_last("after-call.s3.ListObjectsV2", empty_the_first_page)
    assert names_after("eventail/", "", 1) == ["eventail/kept"]


def test_a_folder_is_paged_through_in_order_and_links_are_not_followed(folder, monkeypatch):
    names = sorted(f"eventail/{name}" for name in ["a.b", "a/1", "a/2", "a/3/x", "a0", "c/d/e"])
    for name in [*names, "other/file"]:
        default_storage.save(name, ContentFile(b"x"))
    for empty in ["b1", "b2", "b3"]:
        (folder / "eventail" / empty).mkdir()
    for index, name in enumerate(["", *names]):
        assert names_after("eventail/", name, 2) == names[index : index + 2]

    (folder / "eventail/link").symlink_to(folder / "other")
    monkeypatch.setattr(sweepers, "BATCH_SIZE", 2)
    prune()
    prune(hours_later=25)
    assert not any(map(default_storage.exists, names))
    assert default_storage.exists("other/file")


def test_age_counts_from_the_loss_of_the_last_reference(picture):
    file = stored(picture)
    prune(hours_later=1000)
    picture.session.delete()
    prune()
    prune(hours_later=23)
    assert default_storage.exists(file.name)
    File.objects.update(unreferenced_since=F("unreferenced_since") - timedelta(hours=2))
    assert prune_files.call() == {"deleted": 1}
    assert not default_storage.exists(file.name)


def test_an_upload_in_flight_is_spared_whatever_the_minimum_age(picture, settings):
    settings.FILE_MINIMUM_AGE = timedelta(0)
    file = stored()
    prune()
    storage.attach(file, picture)
    assert default_storage.exists(file.name)


@pytest.mark.django_db(transaction=True)
def test_a_file_that_is_gaining_a_reference_at_that_moment_is_spared(picture):
    file = stored()
    File.objects.update(unreferenced_since=F("unreferenced_since") - timedelta(days=2))
    with other_connection() as start, transaction.atomic():
        storage.attach(file, picture)
        assert start(prune_files.call).result(30) == {"deleted": 0}
    assert default_storage.exists(picture.files.get().name)


def test_a_file_that_the_pruner_has_chosen_can_gain_no_reference(picture, monkeypatch):
    file = stored()
    refusals = []

    def delete(self, name):
        with pytest.raises(storage.PrunedError):
            storage.attach(file, picture)
        refusals.append(name)

    monkeypatch.setattr(FileSystemStorage, "delete", delete)
    prune(hours_later=48)
    assert refusals
    assert not picture.files.exists()


def test_an_object_left_behind_by_an_outage_is_found_again(monkeypatch):
    file = stored()
    with monkeypatch.context() as patch:
        patch.setattr(FileSystemStorage, "delete", lambda self, name: 1 / 0)
        prune(hours_later=48)
    prune()
    assert default_storage.exists(file.name)
    prune(hours_later=48)
    assert not default_storage.exists(file.name)
