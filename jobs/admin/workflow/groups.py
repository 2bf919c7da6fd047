"""Folds the jobs that are too many to draw into groups.

A large fan becomes a group. So do the jobs that are related to a group's jobs, if they are many
too: 100,000 chains of two jobs become two groups. A group is defined by its `Route`, which is what
both its counts and its links use. The graph has only a few of its jobs, to show where it belongs.
"""

from collections import Counter, deque
from dataclasses import dataclass, field
from uuid import UUID

from jobs.admin.queries.relations import ALL_RELATIONS, MAX_ROUTE_LENGTH, Route
from jobs.admin.workflow.graph import FAN_SAMPLE, Graph

MAX_GROUPS = 8  # Each takes some queries to count.
MIN_GROUP = FAN_SAMPLE // 2 + 1  # Fewer new jobs than this are drawn one by one.


@dataclass
class Folding:
    """Which groups there are, and which of the graph's jobs each stands for."""

    graph: Graph
    routes: list[Route] = field(default_factory=list)  # Each comes after the one that it extends.
    # A job that has None belongs to a group for which there was no room, and is left out.
    group_of: dict[UUID, Route | None] = field(default_factory=dict)

    def fold_large_fans(self) -> None:
        fans = [Route(job_id, (relation,)) for job_id, relation in self.graph.large_fans]
        fans.sort(key=lambda fan: (-self.graph.large_fans[fan.start, fan.relations[0]], str(fan)))
        crowd = {job_id for fan in fans for job_id in self._typical_jobs(fan)}
        # The fan of a job that is one among many is usually part of a larger group, so it waits.
        self._fold([fan for fan in fans if fan.start not in crowd])
        for fan in fans:
            if fan.start not in self.group_of:
                self._fold([fan])

    def add_new_jobs(self) -> None:
        """Puts the jobs that the graph has read since into the groups that there are."""
        for route in self.routes:
            self.group_of |= dict.fromkeys(self._new_jobs(route), route)

    def _fold(self, fans: list[Route]) -> None:
        waiting = deque(fans)  # The shortest route to a job wins, since it is the cheapest.
        while waiting:
            route = waiting.popleft()
            if len(jobs := self._new_jobs(route)) < MIN_GROUP:
                continue
            has_room = len(self.routes) < MAX_GROUPS and len(route.relations) <= MAX_ROUTE_LENGTH
            self.group_of |= dict.fromkeys(jobs, route if has_room else None)
            if has_room:
                self.routes.append(route)
                waiting += map(route.then, ALL_RELATIONS)

    def _new_jobs(self, route: Route) -> set[UUID]:
        starts = {each.start for each in self.routes}
        return self._typical_jobs(route) - self.group_of.keys() - starts

    def _typical_jobs(self, route: Route) -> set[UUID]:
        """Without a job of an odd task, such as a join that also waits for the fan's own start."""
        jobs = {route.start}
        for relation in route.relations:
            jobs = self.graph.related(jobs, relation)
        tasks = Counter(self.graph.nodes[job_id].task for job_id in jobs)
        if max(tasks.values(), default=0) < MIN_GROUP:
            return jobs
        odd = {task for task, count in tasks.items() if task and count == 1}
        return {job_id for job_id in jobs if self.graph.nodes[job_id].task not in odd}
