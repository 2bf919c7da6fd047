"""Chooses the boxes and arrows that show the workflow around a job, and marks what blocks it."""

from dataclasses import dataclass, field
from enum import IntEnum
from uuid import UUID

from jobs.admin.queries.relations import Route
from jobs.admin.workflow.counts import GroupCounts, count_groups
from jobs.admin.workflow.graph import Edge, Graph
from jobs.admin.workflow.groups import Folding
from jobs.reports.held_up import MAX_FOLLOWED
from jobs.reports.workflows import find_stalled_job
from jobs.store.states import State

MAX_BOXES = 48
# So many of the groups' failed jobs get boxes of their own, with the jobs this near to them.
MAX_FAILED_JOBS, DISTANCE_FROM_FAILED = 3, 4


class Mark(IntEnum):
    """Why a box or an arrow stands out. One that stands for several has the highest."""

    NONE = 0
    AWAITED = 1  # The current job waits for it, directly or not.
    STALLED = 2  # It has failed and holds up others, or is held up.


@dataclass(frozen=True)
class Gap:
    """Stands for the jobs that are left out on one side of a box."""

    beside: UUID | Route
    is_upstream: bool
    job_id: UUID = field(compare=False)  # One of them, whose own picture goes on from here.


Key = UUID | Route | Gap  # A box is one job, a group or a gap.


@dataclass
class Arrow:
    """The dependencies between two boxes. It points to the one that waits."""

    source: Key
    target: Key
    edges: list[Edge] = field(default_factory=list)
    mark: Mark = Mark.NONE

    @property
    def kind(self) -> str:
        if all(edge.in_step for edge in self.edges):
            return "child" if all(edge.is_child for edge in self.edges) else "step"
        return "always" if all(edge.always for edge in self.edges) else "after"


class Diagram:
    """Reads the workflow around one job. The result is in `boxes`, `arrows` and `counts`."""

    def __init__(self, current: UUID) -> None:
        self.current = current
        self.graph = Graph()
        self.graph.explore([current])
        self._folding = Folding(self.graph)
        self._folding.fold_large_fans()
        self.counts: dict[Route, GroupCounts] = count_groups(self._folding.routes)
        self._blocker = self._find_blocker()
        failed = [self._blocker] if self._blocker else []
        failed += [id for counts in self.counts.values() for id in counts.failed_ids]
        failed = list(dict.fromkeys(failed))[:MAX_FAILED_JOBS]
        self.graph.explore(failed, DISTANCE_FROM_FAILED)
        self._folding.add_new_jobs()
        self._singled_out = {id for job in [current, *failed] for id in self._line_through(job)}
        # Of any other group, nothing says whether the workflow goes on behind it.
        self._explored_groups = {self._folding.group_of.get(id) for id in self.graph.explored}

        self.boxes: dict[Key, Mark] = {}
        self.arrows: dict[tuple[Key, Key], Arrow] = {}
        self.failed_ids: list[UUID] = []  # Those that hold up others, the current job's own first.
        self._choose_boxes()
        self._connect_boxes()
        self._mark()

    def _find_blocker(self) -> UUID | None:
        """A failed job that holds up the current one. It may be far beyond what has been read."""
        graph = self.graph
        has_read_all = not graph.large_fans and graph.explored >= graph.nodes.keys()
        if has_read_all or graph.nodes[self.current].state != State.WAITING:
            return None
        stalled = find_stalled_job(self.current, MAX_FOLLOWED)
        return stalled.failed_id if stalled else None

    def _line_through(self, job_id: UUID) -> set[UUID]:
        """The job, and those before and after it as far as the next large fan."""

        def goes(start: UUID, edge: Edge, from_end: UUID) -> bool:
            relation = edge.relation_from(start)
            return start == from_end and (start, relation) not in self.graph.large_fans

        before, _ = self.graph.follow([job_id], lambda at, edge: goes(at, edge, edge.dependent))
        after, _ = self.graph.follow([job_id], lambda at, edge: goes(at, edge, edge.upstream))
        return before | after

    def _box_of(self, job_id: UUID) -> UUID | Route | None:
        if job_id in self._folding.group_of and job_id not in self._singled_out:
            group = self._folding.group_of[job_id]
            return group if group in self._explored_groups else None
        return job_id if job_id in self.graph.explored else None

    def _choose_boxes(self) -> None:
        """Goes outward from the current job, so the farthest boxes are those that are left out."""
        jobs, seen = [self.current], {self.current}
        for job_id in jobs:  # It grows meanwhile.
            box = self._box_of(job_id)
            if box is None or (box not in self.boxes and len(self.boxes) >= MAX_BOXES):
                continue
            self.boxes[box] = Mark.NONE
            for edge in self.graph.edges_of(job_id):
                if (other := edge.other_end(job_id)) not in seen:
                    seen.add(other)
                    jobs.append(other)

    def _connect_boxes(self) -> None:
        drawn = {id: box for id in self.graph.nodes if (box := self._box_of(id)) in self.boxes}
        edges = dict.fromkeys(edge for id in sorted(drawn) for edge in self.graph.edges_of(id))
        for edge in edges:
            upstream, dependent = drawn.get(edge.upstream), drawn.get(edge.dependent)
            source: Key
            target: Key
            if upstream and dependent:
                source, target = upstream, dependent
            elif upstream:
                source, target = upstream, Gap(upstream, False, edge.dependent)
            elif dependent:
                source, target = Gap(dependent, True, edge.upstream), dependent
            if source != target:
                self.boxes |= {source: Mark.NONE, target: Mark.NONE}
                self.arrows.setdefault((source, target), Arrow(source, target)).edges.append(edge)

    def _mark(self) -> None:
        graph = self.graph
        awaited_jobs, awaited = graph.follow(
            [self.current], lambda at, edge: at == edge.dependent and graph.blocks(edge)
        )
        failed = {id for id, node in graph.nodes.items() if node.state == State.FAILED}
        # If there is only one way out of what has been read, the distant failed job lies that way.
        ways_out = awaited_jobs - graph.explored
        is_distant = self._blocker and self._blocker not in awaited_jobs and len(ways_out) == 1
        _, stalled = graph.follow(
            failed | ways_out if is_distant else failed,
            lambda at, edge: at == edge.upstream and graph.blocks(edge),
        )
        self.failed_ids = sorted(
            failed & {edge.upstream for edge in stalled},
            key=lambda id: (id != self._blocker and id not in awaited_jobs, id),
        )
        for arrow in self.arrows.values():
            if not stalled.isdisjoint(arrow.edges):
                arrow.mark = Mark.STALLED
            elif not awaited.isdisjoint(arrow.edges):
                arrow.mark = Mark.AWAITED
            for box in (arrow.source, arrow.target):
                self.boxes[box] = max(self.boxes[box], arrow.mark)
