from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.utils import timezone

from eventail import sweepers
from eventail.accounts.models import Allowance, User
from eventail.accounts.tasks import sweep_users
from eventail.invites import actions
from eventail.invites.models import Invite
from eventail.invites.tasks import sweep_invites
from jobs.testing import enqueued
from tests.eventail.helpers import other_connection, wait_until_someone_waits_for_a_lock, work

pytestmark = pytest.mark.django_db


def ago(days):
    return timezone.now() - timedelta(days=days)


def idle_user(name, days=181, **fields):
    return User.objects.create_user(f"{name}@example.com", last_seen_at=ago(days), **fields)


def test_expired_invites_go_one_batch_to_a_job(team, monkeypatch):
    monkeypatch.setattr(sweepers, "BATCH_SIZE", 2)
    actions.create_invites([f"old{number}@example.com" for number in range(5)], team)
    Invite.objects.update(expires_at=ago(0.001))
    actions.create_invites(["new@example.com"], team)
    assert sweep_invites.call() == {"deleted": 2}
    assert len(enqueued(sweep_invites)) == 1
    work()
    assert Invite.objects.get().email == "new@example.com"


def test_only_idle_accounts_that_nothing_depends_on_are_swept(team):
    idle = idle_user("idle")
    idle_user("recent", days=179)
    idle_user("staff", is_staff=True)
    idle_user("signed-in", last_login=ago(1))
    team.memberships.create(user=idle_user("member"))
    team.sessions.create(title="Keynote").hosts.create(user=idle_user("host"))
    Allowance.objects.create(key="spent", renews_at=ago(1))
    Allowance.objects.create(key="current", renews_at=ago(-1))
    assert sweep_users.call() == {
        "deleted": 1,
        "user_ids": [idle.pk],
        "expired_sign_ins": 0,
        "expired_rate_limits": 1,
    }
    assert User.objects.count() == 5


def test_idle_accounts_go_one_batch_to_a_job(monkeypatch):
    monkeypatch.setattr(sweepers, "BATCH_SIZE", 2)
    for number in range(5):
        idle_user(number)
    assert sweep_users.call()["deleted"] == 2
    work()
    assert not User.objects.exists()


def test_any_visit_keeps_an_account(member):
    visitor, _ = member(None, "visitor@example.com"), member(None, "absent@example.com")
    User.objects.update(last_seen_at=ago(181), last_login=ago(181))
    visitor.get("/")
    sweep_users.call()
    assert User.objects.get() == visitor.user


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("joins", ["team", "session"])
def test_someone_who_is_joining_at_that_moment_is_spared(team, joins):
    user = idle_user("idle")
    people = team.memberships if joins == "team" else team.sessions.create(title="Talk").hosts
    with other_connection() as start, transaction.atomic():
        people.create(user=user)
        assert start(sweep_users.call).result(30)["deleted"] == 0
    assert people.get().user == user


def test_a_membership_that_the_locking_statement_did_not_see_still_counts(team):
    user = idle_user("idle")

    def join_meanwhile(execute, sql, *rest):
        result = execute(sql, *rest)
        if "accounts_user" in sql and "SKIP LOCKED" in sql:
            team.memberships.create(user=user)
        return result

    with connection.execute_wrapper(join_meanwhile):
        assert sweep_users.call()["deleted"] == 0


@pytest.mark.django_db(transaction=True)
def test_joining_just_too_late_fails_openly(team):
    user = idle_user("idle")
    with other_connection() as start, transaction.atomic():
        sweep_users.call()
        joining = start(lambda: team.memberships.create(user=user))
        wait_until_someone_waits_for_a_lock()
    assert isinstance(joining.exception(), User.DoesNotExist)
    assert not team.memberships.exists()


@pytest.mark.django_db(transaction=True)
def test_an_expired_invite_that_is_being_sent_again_is_spared(team):
    actions.create_invites(["guest@example.com"], team)
    Invite.objects.update(expires_at=ago(1))
    with other_connection() as start, transaction.atomic():
        actions.send_again(Invite.objects.all())
        assert start(sweep_invites.call).result(30) == {"deleted": 0}
    assert Invite.objects.get().status == "open"
