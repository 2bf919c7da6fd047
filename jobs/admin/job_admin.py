"""Puts the pages for jobs on an admin site, and checks the permissions for each request."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db import ProgrammingError
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path
from django.utils.translation import gettext as _

from jobs.admin.actions.bulk import act_on_many_jobs
from jobs.admin.actions.ended_session import handle_ended_session
from jobs.admin.actions.events import send_event
from jobs.admin.actions.once import act_once
from jobs.admin.actions.one_job import act_on_job
from jobs.admin.actions.post_data import return_url
from jobs.admin.actions.schedules import act_on_schedule, act_on_stored_schedule
from jobs.admin.actions.single import act_on_queue, act_on_task
from jobs.admin.enqueue.views import delete_schedule, enqueue_again, enqueue_task, list_admin_tasks
from jobs.admin.job_detail import show_job
from jobs.admin.job_list import list_jobs
from jobs.admin.key_pages import list_backlogs, list_full_keys
from jobs.admin.permissions import can_act, can_enqueue, can_view
from jobs.admin.schedule_list import list_stored_schedules
from jobs.admin.task_pages import list_tasks, show_task
from jobs.admin.workflow.page import show_workflow
from jobs.conf.requirements import missing_migration, missing_postgresql
from jobs.models import Job
from jobs.views.endpoint import View, without_atomic_requests

Permission = Callable[[HttpRequest], bool]


class JobAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    """Replaces all of a ModelAdmin's views with the queue's own, so no form can edit a job.

    The overview has no route here. It is Django's index page for this app, which the template
    admin/jobs/app_index.html overrides.
    """

    def __init__(self, model: type[Job], admin_site: admin.AdminSite) -> None:
        super().__init__(model, admin_site)
        # Shows critical problems on the front page, unless the site has its own template for it.
        admin_site.index_template = admin_site.index_template or "admin/jobs/index.html"

    def has_view_permission(self, request: HttpRequest, obj: Job | None = None) -> bool:
        return can_view(request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Job | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Job | None = None) -> bool:
        return False

    def get_urls(self) -> list[URLPattern]:
        def page(handler: View, permission: Permission = can_view) -> View:
            return self._admin_view(handler, permission, methods=["GET", "HEAD"])

        def action(handler: View, permission: Permission = can_act) -> View:
            return self._admin_view(handler, permission, methods=["POST"])

        def form(handler: View, permission: Permission = can_act) -> View:
            return self._admin_view(handler, permission, methods=["GET", "HEAD", "POST"])

        # A bulk action commits each batch. In one transaction for the whole request, it would keep
        # every job that it has changed locked, and away from the workers, until it ends.
        bulk = self._admin_view(act_on_many_jobs, can_act, methods=["POST"], atomic=False)

        return [
            path("", page(list_jobs), name="jobs_job_changelist"),
            path("bulk/", bulk, name="jobs_job_bulk"),
            path("queue/", action(act_on_queue), name="jobs_job_queue"),
            path("schedule/", action(act_on_schedule), name="jobs_job_schedule"),
            path("task/", action(act_on_task), name="jobs_job_task"),
            path("limits/", page(list_full_keys), name="jobs_job_limits"),
            path("backlogs/", page(list_backlogs), name="jobs_job_backlogs"),
            path("stored-schedules/", page(list_stored_schedules), name="jobs_job_stored_list"),
            path("stored-schedule/", action(act_on_stored_schedule), name="jobs_job_stored_act"),
            path(
                "stored-schedule/delete/",
                form(delete_schedule, can_enqueue),
                name="jobs_job_stored_delete",
            ),
            path("tasks/", page(list_tasks), name="jobs_job_task_list"),
            path("tasks/<path:task>/", page(show_task), name="jobs_job_task_detail"),
            path("enqueue/", page(list_admin_tasks, can_enqueue), name="jobs_job_enqueue_list"),
            path("enqueue/<str:task>/", form(enqueue_task, can_enqueue), name="jobs_job_enqueue"),
            path("<str:job_id>/again/", form(enqueue_again, can_enqueue), name="jobs_job_again"),
            path("<str:job_id>/workflow/", page(show_workflow), name="jobs_job_workflow"),
            path("<str:job_id>/act/", action(act_on_job), name="jobs_job_act"),
            path("<str:job_id>/event/<int:wait_id>/", form(send_event), name="jobs_job_event"),
            # The admin's log links to an object by this route's name.
            path("<str:job_id>/change/", page(show_job), name="jobs_job_change"),
            path("<str:job_id>/", page(show_job)),
        ]

    def _admin_view(
        self, handler: View, permission: Permission, methods: list[str], atomic: bool = True
    ) -> View:
        """Wraps `handler` in the checks of session, permission and method, lets each form act only
        once, and adds the site's context.
        """
        site = self.admin_site

        def checked(request: HttpRequest, **parameters: Any) -> HttpResponse:
            if not (self.has_view_permission(request) and permission(request)):
                raise PermissionDenied
            if request.method not in methods:
                return _refuse_method(request, methods)
            response: HttpResponse
            if not (reason := missing_postgresql()):
                try:
                    act = partial(handler, request, **parameters)
                    response = act_once(request, act, atomic=atomic)
                except ProgrammingError as error:
                    if not (reason := missing_migration(error)):
                        raise
            if reason:
                context = {"title": _("Not available"), "reason": reason}
                response = TemplateResponse(request, "admin/jobs/unavailable.html", context)
            if isinstance(response, TemplateResponse):
                response.context_data = {
                    **site.each_context(request),
                    "can_act": can_act(request),
                    "can_enqueue": can_enqueue(request),
                    **(response.context_data or {}),
                }
            return response

        return without_atomic_requests(handle_ended_session(site, site.admin_view(checked)))


def _refuse_method(request: HttpRequest, allowed: list[str]) -> HttpResponse:
    """A browser opens a button's address from its history, or after a project's own sign-in."""
    if request.method != "GET" or "text/html" not in request.headers.get("Accept", ""):
        return HttpResponseNotAllowed(allowed)
    messages.warning(request, _("Nothing was done, because that address is only for a button."))
    return HttpResponseRedirect(return_url(request))
