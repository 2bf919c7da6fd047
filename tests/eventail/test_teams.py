import pytest
from django.core.management import call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from eventail.accounts.models import User
from eventail.files.models import File, Picture
from eventail.invites import actions
from eventail.teams.models import Team


def change(client, member, **fields):
    return client.post(f"/teams/{member.team_id}/members/{member.pk}/", fields, follow=True)


def test_whoever_creates_a_team_is_its_admin(member):
    client = member(None)
    response = client.post("/teams/new/", {"name": "<i>Crew</i>"}, follow=True)
    membership = client.user.membership_set.get()
    assert response.redirect_chain == [(f"/teams/{membership.team_id}/", 302)]
    assert membership.role == "admin"
    assert "<i>" not in response.text


def test_outsiders_find_no_pages_and_viewers_change_nothing(team, member, manager, client):
    session = team.sessions.create(title="Keynote")
    host = session.hosts.create(user=manager.user)
    actions.create_invites(["guest@example.com"], team)
    t, s, i = f"/teams/{team.pk}/", f"/sessions/{session.pk}/", team.invites.get().pk
    changes = [
        *(t + rest for rest in ["rename/", "invites/", "sessions/new/"]),
        f"{t}members/{manager.membership.pk}/",
        *(s + rest for rest in ["", "edit/", "delete/", "invites/", f"hosts/{host.pk}/remove/"]),
        *(f"/invites/{i}/{action}/" for action in ["send", "revoke"]),
    ]
    outsider, viewer = member(None), member("viewer")
    Team.objects.create(name="Other").memberships.create(user=outsider.user, role="admin")
    for path in [t, s]:
        assert (viewer.get(path).status_code, outsider.get(path).status_code) == (200, 404)
    for path in changes:
        assert client.post(path).url.startswith("/accounts/login/"), path
        assert outsider.post(path).status_code == 404, path
        assert viewer.post(path).status_code == 403, path


def test_a_manager_changes_roles_up_to_their_own(member, manager):
    admin, viewer = member("admin").membership, member("viewer").membership
    for target, fields in [
        (viewer, {"role": "admin"}),
        (manager.membership, {"role": "admin"}),
        (admin, {"role": "viewer"}),
        (admin, {"remove": ""}),
    ]:
        assert change(manager, target, **fields).status_code == 403
    assert "now has the role of manager" in change(manager, viewer, role="manager").text
    assert "is no longer in" in change(manager, viewer, remove="").text


def test_anyone_but_the_last_admin_may_leave(team, member):
    admin, viewer = member("admin"), member("viewer")
    change(viewer, viewer.membership, remove="")
    for fields in [{"remove": ""}, {"role": "viewer"}]:
        assert "needs an admin" in change(admin, admin.membership, **fields).text
    assert team.memberships.get().role == "admin"


def test_a_manager_creates_edits_and_deletes_a_session(team, manager):
    path = manager.post(f"/teams/{team.pk}/sessions/new/", {"title": "Draft"}).url
    edited = manager.post(f"{path}edit/", {"title": "Final", "description": "<b>"}, follow=True)
    assert "<h1>Final</h1>" in edited.text
    assert "<p>&lt;b&gt;</p>" in edited.text
    manager.post(f"{path}delete/")
    assert not team.sessions.exists()


def add_rows(team, session, numbers):
    for number in numbers:
        user = User.objects.create_user(f"user{number}@example.com")
        team.memberships.create(user=user)
        session.hosts.create(user=user)
        actions.create_invites([f"guest{number}@example.com"], team)
        for owner in [{"user": user}, {"session": team.sessions.create(title="Talk")}]:
            picture = Picture.objects.create(**owner)
            name = f"eventail/public/00/{picture.pk:032x}.webp"
            File.objects.create(name=name, picture=picture, label="small")


def test_no_page_makes_more_queries_for_more_rows(team, manager):
    User.objects.update(is_staff=True, is_superuser=True)
    session = team.sessions.create(title="Keynote")
    lists = (
        "accounts/user teams/team event_sessions/session invites/invite files/file files/picture"
    )
    paths = ["/", f"/teams/{team.pk}/", f"/teams/{team.pk}/invites/", f"/sessions/{session.pk}/"]
    paths += [f"/admin/{name}/" for name in lists.split()]

    def queries(path):
        with CaptureQueriesContext(connection) as captured:
            assert manager.get(path).status_code == 200
        return len(captured)

    add_rows(team, session, [0])
    few = {path: queries(path) for path in paths}
    add_rows(team, session, range(1, 5))
    assert {path: queries(path) for path in paths} == few


@pytest.mark.parametrize(
    "model", ["accounts.user", "teams.team", "event_sessions.session", "invites.invite"]
)
def test_the_admin_shows_and_deletes_rows_with_all_that_hangs_on_them(team, admin_client, model):
    session = team.sessions.create(title="Keynote")
    add_rows(team, session, [0])
    row = {
        "accounts.user": team.memberships.get().user,
        "teams.team": team,
        "event_sessions.session": session,
        "invites.invite": team.invites.get(),
    }[model]
    path = f"/admin/{model.replace('.', '/')}/{row.pk}"
    assert admin_client.get(f"{path}/change/").status_code == 200
    assert admin_client.post(f"{path}/delete/", {"post": "yes"}).status_code == 302
    assert not type(row).objects.filter(pk=row.pk).exists()


def test_seeding_prints_a_working_password_the_first_time_only(db, capsys):
    call_command("seed")
    assert User.objects.get().check_password(capsys.readouterr().out.split()[-1])
    call_command("seed")
    assert (capsys.readouterr().out, Team.objects.count()) == ("", 3)
