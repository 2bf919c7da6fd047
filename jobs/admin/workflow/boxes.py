"""What each box of a diagram says and where it stands, for the picture and for its text form."""

from dataclasses import dataclass, field
from typing import NamedTuple
from uuid import UUID

from django.utils.http import urlencode
from django.utils.translation import gettext as _

from jobs.admin.presenters import JobPresenter, Viewer
from jobs.admin.queries.relations import Route
from jobs.admin.workflow.counts import GroupCounts
from jobs.admin.workflow.diagram import Arrow, Diagram, Gap, Key, Mark
from jobs.admin.workflow.graph import DELETED
from jobs.admin.workflow.layout import Layout, Size
from jobs.reports.estimates import Count
from jobs.store.states import State

# In pixels. picture.html places the text inside a box of these sizes.
JOB_SIZE, GAP_SIZE = Size(196, 74), Size(76, 32)
GROUP_HEAD, GROUP_ROW, GROUP_FOOT = 62, 24, 6
BAR_WIDTH, BAR_LEAST = 168, 3


@dataclass(frozen=True)
class StateRow:
    """One state of a group: a line of text, and a part of the bar above it."""

    state: str
    label: str
    count: Count
    query: str  # For the list. Deleted jobs have none.
    y: int
    bar_x: int
    bar_width: int


@dataclass
class Box:
    """It has a `presenter` if it is a job that exists, and `counts` if it is a group."""

    kind: str  # "job", "group", "gap" or "deleted".
    name: str
    size: Size
    job_id: UUID | None = None
    presenter: JobPresenter | None = None
    counts: GroupCounts | None = None
    query: str = ""
    rows: list[StateRow] = field(default_factory=list)
    mark: str = ""
    is_current: bool = False
    number: int = 0
    x: int = 0
    y: int = 0
    waits_for: list[tuple["Box", Arrow]] = field(default_factory=list)


class Line(NamedTuple):
    """An arrow as it is drawn."""

    path: str
    kind: str
    mark: str


class Picture:
    """A diagram's boxes in the order of reading, and its lines in the order of drawing."""

    def __init__(self, diagram: Diagram, viewer: Viewer) -> None:
        presenters = viewer.present_by_id(key for key in diagram.boxes if isinstance(key, UUID))
        boxes = {key: _box(key, diagram, presenters) for key in diagram.boxes}
        layout = Layout({key: box.size for key, box in boxes.items()}, diagram.arrows)
        for key, box in boxes.items():
            box.x, box.y = layout.corner(key)
            box.mark, box.is_current = _name(diagram.boxes[key]), key == diagram.current
        self.size = layout.size
        self.boxes = sorted(boxes.values(), key=lambda box: (box.x, box.y))
        for number, box in enumerate(self.boxes, start=1):
            box.number = number
        for arrow in sorted(diagram.arrows.values(), key=lambda each: boxes[each.source].number):
            boxes[arrow.target].waits_for.append((boxes[arrow.source], arrow))
        self.lines = [
            Line(layout.path(arrow.source, arrow.target), arrow.kind, _name(arrow.mark))
            for arrow in sorted(diagram.arrows.values(), key=lambda arrow: arrow.mark)
        ]


def _name(mark: Mark) -> str:
    return mark.name.lower() if mark else ""


def _box(key: Key, diagram: Diagram, presenters: dict[UUID, JobPresenter]) -> Box:
    if isinstance(key, Route):
        return _group_box(key, diagram.counts[key])
    if isinstance(key, Gap):
        # A deleted job has no picture to link to.
        job_id = key.job_id if diagram.graph.nodes[key.job_id].state != DELETED else None
        return Box("gap", _("More jobs"), GAP_SIZE, job_id)
    if presenter := presenters.get(key):
        return Box("job", presenter.job.task.rpartition(".")[2], JOB_SIZE, key, presenter)
    return Box("deleted", _("Deleted job"), JOB_SIZE, key)


def _group_box(route: Route, counts: GroupCounts) -> Box:
    labels = dict(State.choices) | {DELETED: _("deleted")}
    # Even one job in 100,000 gets a part of the bar that can be seen.
    to_share = BAR_WIDTH - BAR_LEAST * len(counts.by_state)
    total = sum(count.value for count in counts.by_state.values()) or 1
    rows: list[StateRow] = []
    left = 0.0
    for state, count in counts.by_state.items():
        query = "" if state == DELETED else urlencode(route.as_filter | {"state": state})
        right = left + (BAR_LEAST + to_share * count.value / total if count else 0)
        y, width = GROUP_HEAD + GROUP_ROW * len(rows), round(right) - round(left)
        rows.append(StateRow(state, str(labels[state]), count, query, y, round(left), width))
        left = right
    name = ", ".join(task.rpartition(".")[2] for task in counts.tasks) or _("Deleted jobs")
    size = Size(JOB_SIZE.width, GROUP_HEAD + GROUP_ROW * len(rows) + GROUP_FOOT)
    return Box("group", name, size, counts=counts, query=urlencode(route.as_filter), rows=rows)
