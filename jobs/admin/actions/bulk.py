"""Retries or cancels many jobs: the user first confirms a count, then the work goes in batches.

The work starts at the newest job that was counted and goes toward the oldest. So it leaves alone
the jobs enqueued since the count, and never meets a job twice, even one that has failed again.

If a request runs out of time, it answers with a form that says where it stopped. The browser posts
that form, and the next request goes on from there. These forms keep the confirmation's `form_id`.
So if one is sent again, the browser is led through the same forms, of which none acts twice, up to
the first that was never sent.
"""

import json
import time
from collections import Counter
from dataclasses import replace
from uuid import UUID

from django import forms
from django.contrib import messages
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from jobs import control
from jobs.admin.actions.answers import say_done
from jobs.admin.actions.audit_log import log_action
from jobs.admin.actions.once import set_page_for_repeats
from jobs.admin.actions.post_data import posted_action, return_url
from jobs.admin.permissions import can_see_secrets
from jobs.admin.presenters import CANCELLABLE_STATES, RETRIABLE_STATES, Viewer
from jobs.admin.queries.filters import FilterForm
from jobs.admin.queries.search import Search
from jobs.admin.queries.selection import HIGHEST_ID, Matches
from jobs.models import Job
from jobs.reports.clock import database_now
from jobs.reports.formatting import format_number
from jobs.reports.obstacles import Obstacles, describe_counts

BATCH_SIZE = 1000  # Jobs changed in one transaction.
MAX_JOBS_PER_REQUEST = 100_000
# Together these stay well under the 30 s after which web servers commonly end a request.
SECONDS_TO_SEARCH = SECONDS_TO_ACT = 8.0
EXAMPLE_JOBS = 5  # Shown on the confirmation page.
PROGRESS_PAGE = "admin/jobs/bulk_progress.html"


class ProgressForm(forms.Form):
    """The hidden fields that carry a bulk action from one request to the next."""

    # Only jobs with a lower id are still to do. It is missing until the user has confirmed.
    before = forms.UUIDField(required=False)
    # How many jobs the earlier requests have changed.
    done = forms.IntegerField(required=False, min_value=0)
    # How many of those could not start, as `Obstacles.count` gives it.
    obstacles = forms.JSONField(required=False)

    def clean_obstacles(self) -> Counter[str]:
        counts = self.cleaned_data["obstacles"] or {}
        if not isinstance(counts, dict) or any(type(each) is not int for each in counts.values()):
            raise forms.ValidationError("This must be a JSON object of whole numbers.")
        return Counter(counts)


def act_on_many_jobs(request: HttpRequest) -> HttpResponse:
    action = BulkAction(request)
    return action.perform(action.before) if action.before else action.ask_to_confirm()


class BulkAction:
    """One request's part in a bulk retry or cancel.

    The query string has the list's filters. "retry-all" and "cancel-all" act on every job that
    matches them, and "retry" and "cancel" on the jobs that were ticked.
    """

    def __init__(self, request: HttpRequest) -> None:
        self.request = request
        self.name = posted_action(request, "retry", "cancel", "retry-all", "cancel-all")
        self.retrying = self.name.startswith("retry")
        self.filters, progress = FilterForm(request.GET), ProgressForm(request.POST)
        if not self.filters.is_valid() or not progress.is_valid():
            raise BadRequest(self.filters.errors.as_text() + progress.errors.as_text())
        self.before: UUID | None = progress.cleaned_data["before"]
        self.done: int = progress.cleaned_data["done"] or 0
        self.obstacles: Counter[str] = progress.cleaned_data["obstacles"]
        self.title = _("Retry jobs") if self.retrying else _("Cancel jobs")

        selection, self.search_text = self.filters.selection(), self.filters.cleaned_data["q"]
        if not self.name.endswith("-all"):
            selection, self.search_text = replace(selection, ids=self._ticked_ids()), ""
        # Leave out the states that the action does not apply to, so that the count is true.
        applicable = RETRIABLE_STATES if self.retrying else CANCELLABLE_STATES
        states = selection.effective_states or applicable
        states = tuple(state for state in states if state in applicable)
        self.selection = replace(selection, states=states, skips_sleepers=self.retrying)

    def ask_to_confirm(self) -> HttpResponse:
        matches = self._find(EXAMPLE_JOBS, HIGHEST_ID)
        if not matches.ids:
            messages.warning(self.request, self._why_nothing_was_found(matches))
            return HttpResponseRedirect(return_url(self.request))
        examples = Job.objects.filter(id__in=matches.ids[:EXAMPLE_JOBS]).order_by("-id")
        context = {
            "title": self.title,
            "now": database_now(),
            "action": self,
            "return_url": return_url(self.request),
            "before": UUID(int=matches.ids[0].int + 1),  # Just above the newest job counted.
            "count": matches.count,
            "count_is_partial": bool(self.search_text and matches.next_before),
            "rows": Viewer(self.request).present_rows(examples),
        }
        return TemplateResponse(self.request, "admin/jobs/bulk_action.html", context)

    def perform(self, before: UUID) -> HttpResponse:
        matches = self._find(MAX_JOBS_PER_REQUEST, before)
        next_before = self._change_in_batches(matches)
        if next_before and next_before != before:
            return self._ask_to_continue(next_before)
        if self.retrying:
            text = ngettext("Retried %(count)s job.", "Retried %(count)s jobs.", self.done)
        else:
            text = ngettext("Cancelled %(count)s job.", "Cancelled %(count)s jobs.", self.done)
        text %= {"count": format_number(self.done)}
        say_done(self.request, text, describe_counts(self.obstacles))
        if next_before:  # The search timed out where it began, so another request would too.
            messages.warning(self.request, self._why_nothing_was_found(matches))
        return HttpResponseRedirect(return_url(self.request))

    def _ticked_ids(self) -> tuple[UUID, ...]:
        try:
            return tuple(map(UUID, self.request.POST.getlist("job")))
        except ValueError as error:
            raise BadRequest(error) from None

    def _find(self, limit: int, before: UUID) -> Matches:
        if not self.search_text:
            return self.selection.newest(limit, before)
        # A search can count only the jobs that it collects, so it does not stop at `limit`.
        sees_secrets = can_see_secrets(self.request)
        search = Search(self.search_text, self.selection, sees_secrets=sees_secrets)
        return search.run(MAX_JOBS_PER_REQUEST, SECONDS_TO_SEARCH, before)

    def _change_in_batches(self, matches: Matches) -> UUID | None:
        """Returns where the next request must go on, or None if no jobs are left."""
        change = control.retry_many if self.retrying else control.cancel_many
        deadline = time.monotonic() + SECONDS_TO_ACT
        changed: list[str] = []
        try:
            for start in range(0, len(matches.ids), BATCH_SIZE):
                # The first batch is always done, so that every request makes progress.
                if start and time.monotonic() > deadline:
                    return matches.ids[start - 1]
                batch = matches.ids[start : start + BATCH_SIZE]
                changed += (changed_now := change([str(job_id) for job_id in batch]))
                if self.retrying:
                    self.obstacles += Obstacles().count(changed_now)
            return matches.next_before
        finally:
            # The earlier batches are committed even if a later one raises, so they are logged.
            self._log(changed)
            self.done += len(changed)

    def _why_nothing_was_found(self, matches: Matches) -> str:
        if self.selection.ids == ():
            return _("Select some jobs first.")
        if matches.next_before:
            return _("The search took too long. Narrow it by state, queue or task, and try again.")
        if self.retrying:
            return _(
                "None of these jobs can be retried. "
                "Only scheduled, retryable, failed and cancelled jobs can. "
                "A job that sleeps in a step can be woken only on its own page."
            )
        return _("None of these jobs can be cancelled. Only jobs that have not finished can.")

    def _log(self, changed: list[str]) -> None:
        """Ticked jobs get a log entry each. "All that match" gets one for the whole request."""
        verb = "Retried" if self.retrying else "Cancelled"
        if self.selection.ids is not None:
            jobs = Job.objects.filter(id__in=changed).only("task")
            log_action(self.request, Job, f"{verb}.", *((job.id, str(job)) for job in jobs))
        elif changed:
            # The search's text is kept out of the log, because it may be a secret.
            query = self.filters.query_string(q="(a search)" if self.search_text else None)
            title = f"{verb} {len(changed):,} job{'s' if len(changed) > 1 else ''}"
            ids = f"from {min(changed)} to {max(changed)}"
            message = f"{title}, {ids}, matching {query or 'no filter'}."
            log_action(self.request, Job, message, (None, title))

    def _ask_to_continue(self, before: UUID) -> HttpResponse:
        fields = [
            ("form_id", self.request.POST.get("form_id", "")),
            ("next", return_url(self.request)),
            ("action", self.name),
            ("before", str(before)),
            ("done", str(self.done)),
            ("obstacles", json.dumps(self.obstacles)),
            *(("job", str(job_id)) for job_id in self.selection.ids or ()),
        ]
        context = {
            "title": self.title,
            "done": self.done,
            "return_url": return_url(self.request),
            "fields": fields,
        }
        set_page_for_repeats(self.request, PROGRESS_PAGE, context)
        return TemplateResponse(self.request, PROGRESS_PAGE, context)
