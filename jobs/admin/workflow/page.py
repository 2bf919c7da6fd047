"""The page that shows the workflow around one job."""

from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _

from jobs.admin.job_detail import get_job_or_404
from jobs.admin.presenters import JobPresenter, Viewer
from jobs.admin.workflow.boxes import Picture
from jobs.admin.workflow.diagram import MAX_FAILED_JOBS, Diagram
from jobs.admin.workflow.graph import DELETED
from jobs.models import Job
from jobs.reports.held_up import HeldUp, count_held_up
from jobs.reports.sql import along_indexes
from jobs.store.states import FINISHED

FOLLOWED = 3000  # Fewer dependencies than on the overview, since the boxes count the large fans.


def show_workflow(request: HttpRequest, job_id: str) -> HttpResponse:
    with along_indexes():
        context = _context(get_job_or_404(job_id), Viewer(request))
    return TemplateResponse(request, "admin/jobs/workflow.html", context)


def _context(job: Job, viewer: Viewer) -> dict[str, Any]:
    diagram = Diagram(job.id)
    picture = Picture(diagram, viewer)
    states = {node.state for node in diagram.graph.nodes.values()}
    states.update(state for counts in diagram.counts.values() for state in counts.by_state)
    return {
        "title": _("Workflow"),
        "job": job,
        "picture": picture,
        "failures": _failures(diagram.failed_ids[:MAX_FAILED_JOBS], viewer),
        "has_more_failures": len(diagram.failed_ids) > MAX_FAILED_JOBS,
        "arrow_kinds": {line.kind for line in picture.lines},
        "marks": {line.mark for line in picture.lines},
        "has_gaps": any(box.kind == "gap" for box in picture.boxes),
        "has_groups": any(box.counts for box in picture.boxes),
        "has_estimates": any(box.counts and box.counts.is_sampled for box in picture.boxes),
        "is_unfinished": not states <= {*FINISHED, DELETED},
    }


def _failures(failed_ids: list[UUID], viewer: Viewer) -> list[tuple[JobPresenter, HeldUp]]:
    presenters = list(viewer.present_by_id(failed_ids).values())
    presenters.sort(key=lambda presenter: failed_ids.index(presenter.job.id))
    counts = count_held_up([[presenter.job.id] for presenter in presenters], FOLLOWED)
    return list(zip(presenters, counts, strict=True))
