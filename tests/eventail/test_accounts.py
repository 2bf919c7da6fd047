import re

import pytest
from django.test import Client
from django.utils import timezone

from eventail.accounts import rate_limits
from eventail.accounts.models import Allowance, User
from eventail.mail.tasks import send_email
from jobs.testing import enqueued
from tests.eventail.helpers import PASSWORD, other_connection, work

EMAIL = "guest@bücher.example"
RESET = "/accounts/password_reset/"


@pytest.fixture
def user(db):
    return User.objects.create_user(EMAIL, PASSWORD)


def sign_in(password, email=EMAIL, path="/accounts/login/", **meta):
    return Client().post(path, {"username": email, "password": password}, **meta)


@pytest.mark.parametrize("typed", [EMAIL, " Guest@BÜCHER.example ", "guest@xn--bcher-kva.example"])
def test_an_address_signs_in_however_it_is_typed(user, typed):
    assert sign_in(PASSWORD, typed).status_code == 302


def test_the_admin_refuses_a_second_account_for_another_spelling(user, admin_client):
    def add(email):
        fields = {"email": email, "password1": PASSWORD, "password2": PASSWORD}
        return admin_client.post("/admin/accounts/user/add/", fields)

    assert "already exists" in add(EMAIL.upper()).text
    assert add("new@example.com").status_code == 302


def test_the_admin_signs_in_only_staff_and_does_not_confirm_anyone_elses_password(user):
    for password in [PASSWORD, "wrong"]:
        refused = sign_in(password, path="/admin/login/")
        assert "for a staff account" in refused.text
        assert not refused.wsgi_request.user.is_authenticated
    User.objects.update(is_staff=True)
    assert sign_in(PASSWORD, path="/admin/login/").status_code == 302


def test_ten_wrong_passwords_close_both_sign_in_pages_for_a_while(user):
    User.objects.update(is_staff=True)
    for path in ["/accounts/login/", "/admin/login/"] * 5:
        assert "Too many" not in sign_in("wrong", path=path).text
    assert sign_in(PASSWORD).status_code == 429
    assert "Try again in 15 min" in sign_in(PASSWORD, path="/admin/login/").text
    Allowance.objects.update(renews_at=timezone.now())
    assert sign_in(PASSWORD).status_code == 302


def test_one_network_cannot_try_many_accounts_but_may_sign_in_often(user):
    assert {sign_in(PASSWORD).status_code for _ in range(12)} == {302}
    assert {sign_in("wrong", f"u{n}@example.com").status_code for n in range(100)} == {200}
    assert sign_in(PASSWORD).status_code == 429
    assert sign_in(PASSWORD, REMOTE_ADDR="192.0.2.1").status_code == 302


@pytest.mark.django_db(transaction=True)
def test_guesses_over_many_connections_at_once_do_not_pass_the_limit(user):
    with other_connection() as start:
        guesses = [start(lambda: sign_in("wrong").status_code) for _ in range(24)]
    assert sorted(guess.result() for guess in guesses) == [200] * 10 + [429] * 14


@pytest.mark.parametrize(
    ("peer", "forwarded", "client"),
    [
        ("11.0.0.1", "12.0.0.1", "11.0.0.1"),
        ("10.0.0.1", "12.0.0.1, 11.0.0.1, 10.0.0.2", "11.0.0.1"),
        ("10.0.0.1", "nonsense", "10.0.0.1"),
        ("::ffff:11.0.0.1", "", "11.0.0.1"),
        ("2a00:1:2:3:4:5:6:7", "", "2a00:1:2:3::"),
    ],
)
def test_only_a_private_proxy_is_believed_about_the_client(rf, peer, forwarded, client):
    request = rf.get("/", REMOTE_ADDR=peer, HTTP_X_FORWARDED_FOR=forwarded)
    assert rate_limits.client_ip(request) == client


def test_a_reset_goes_through_the_queue_and_its_link_works_once(user, client, mailoutbox):
    for _ in range(2):
        client.post(RESET, {"email": EMAIL})
    [job] = enqueued(send_email)
    assert not mailoutbox
    work()
    [message] = mailoutbox
    link = re.search(r"/accounts/reset/\S+/(\S+)/", message.body)
    assert link[1] not in repr((job.args, job.kwargs))
    new = {"new_password1": "another password", "new_password2": "another password"}
    assert "password is set" in client.post(client.get(link[0]).url, new, follow=True).text
    assert sign_in("another password").status_code == 302
    assert "no longer works" in Client().get(link[0], follow=True).text


def test_resets_are_limited_and_do_not_tell_who_has_an_account(user, client):
    for email in [EMAIL, "no-one@example.com"]:
        answers = [client.post(RESET, {"email": email}).status_code for _ in range(6)]
        assert answers == [302] * 5 + [429]
    assert len(enqueued(send_email)) == 1


def test_a_user_changes_their_name_and_password(manager):
    assert 'value="Desk"' in manager.post("/profile/name/", {"name": "Desk"}, follow=True).text
    fields = {"old_password": PASSWORD, "new_password1": "x7" * 6, "new_password2": "x7" * 6}
    assert "is changed" in manager.post("/accounts/password/", fields, follow=True).text
    assert sign_in("x7" * 6, manager.user.email).status_code == 302
