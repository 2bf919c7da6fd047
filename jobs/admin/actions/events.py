"""Sends a job the event that it waits for, once the user has confirmed.

The address names the wait by its row's id. So a form that was left open can never send a later
event, and the event's name, which may repeat a secret, is in no link.
"""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.debug import sensitive_post_parameters

from jobs import control
from jobs.admin.actions.answers import say_done
from jobs.admin.actions.audit_log import log_action
from jobs.admin.job_detail import get_job_or_404
from jobs.admin.json_input import parse_json
from jobs.admin.presenters import Viewer
from jobs.models import Job, Step
from jobs.reports.clock import database_now
from jobs.reports.obstacles import Obstacles
from jobs.reports.suspension import is_due, read_wait
from jobs.store.states import StepKind


class EventForm(forms.Form):
    """Takes the payload as JSON. An empty field stands for None."""

    payload = forms.CharField(
        label=_("Payload"),
        required=False,
        strip=False,  # An error's line and column must be those of what was typed.
        widget=forms.Textarea({"rows": 8, "spellcheck": "false", "autocapitalize": "off"}),
        help_text=_(
            'Optional. Any JSON value, such as {"approved": true}. Text needs double quotes. '
            "If this is empty, the job gets None."
        ),
    )

    def clean_payload(self) -> Any:
        return parse_json(self.cleaned_data["payload"], "payload")


@sensitive_post_parameters("payload")
def send_event(request: HttpRequest, job_id: str, wait_id: int) -> HttpResponse:
    job, now = get_job_or_404(job_id), database_now()
    if not (step := Step.objects.filter(id=wait_id, job=job, kind=StepKind.EVENT).first()):
        raise Http404(_("This job has no such wait for an event."))
    job_url = reverse("admin:jobs_job_change", args=[job.id], current_app=request.current_app)
    presenter = Viewer(request).present(job)
    name = presenter.mask.text(step.name)

    wait = read_wait(job, now)
    if wait and wait.step.id == step.id and wait.takes_event:
        form = EventForm(request.POST if request.method == "POST" else None)
        if not form.is_valid():
            context = {"title": _("Send an event"), "now": now, "job_url": job_url, "form": form}
            context |= {"presenter": presenter, "name": name, "due_at": step.due_at}
            return TemplateResponse(request, "admin/jobs/send_event.html", context)
        if control.send_event(job.id, step.name, form.cleaned_data["payload"]):
            # Whoever may view the job reads its log, so the name is masked as it is for them.
            logged_name = Viewer(None).present(job).mask.text(step.name)
            log_action(request, Job, f"Sent the event “{logged_name}”.", (job.id, str(job)))
            text = _("The event “%(name)s” was sent.") % {"name": name}
            say_done(request, text, Obstacles().of_job_with_id(job.id))
            return HttpResponseRedirect(job_url)
    messages.warning(request, _why_it_cannot_be_sent(step) % {"name": name})
    return HttpResponseRedirect(job_url)


def _why_it_cannot_be_sent(step: Step) -> str:
    sent = Step.objects.filter(job=step.job_id, kind=StepKind.SENT, name=step.name)
    if sent.filter(value__isnull=False).exists():
        return str(_("The event “%(name)s” has already been sent, so it was not sent again."))
    if is_due(step, database_now()):
        return str(_("Nothing was sent, because the wait for “%(name)s” has timed out."))
    return str(_("Nothing was sent, because the job is not waiting for “%(name)s” now."))
