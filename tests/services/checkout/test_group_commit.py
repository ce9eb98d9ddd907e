import asyncio
from threading import Event

import pytest

from app.errors import Overloaded, Unavailable
from app.services.checkout.group_commit import MOST_JOBS_WAITING, GroupCommit


class Work:
    """Doubles each job. It stays in the first group until the test lets it go on."""

    def __init__(self):
        self.groups, self.started, self.go_on = [], Event(), Event()

    def __call__(self, jobs):
        self.groups.append(list(jobs))
        self.started.set()
        self.go_on.wait(30)
        if "unavailable" in jobs:
            raise Unavailable("The database is away.")
        if "faulty" in jobs:
            raise ValueError("This job can never be done.")
        return [job * 2 for job in jobs]


async def busy(work):
    commit = GroupCommit(work, "test")
    first = commit.submit(0, orders=1)
    await asyncio.to_thread(work.started.wait, 30)
    return commit, first


def test_jobs_that_arrive_during_a_commit_form_one_group_and_get_their_own_results():
    async def run(work):
        commit, first = await busy(work)
        later = [commit.submit(n, orders=1) for n in (1, 2, 3)]
        work.go_on.set()
        return await asyncio.gather(first, *later)

    assert asyncio.run(run(work := Work())) == [0, 2, 4, 6]
    assert work.groups == [[0], [1, 2, 3]]


def test_a_caller_who_has_gone_changes_no_other_answer():
    async def run(work):
        commit, _ = await busy(work)
        gone, staying = commit.submit(1, orders=1), commit.submit(2, orders=1)
        gone.cancel()
        work.go_on.set()
        return await staying

    assert asyncio.run(run(Work())) == 4


def test_the_next_group_is_served_after_one_has_failed():
    async def run(work):
        work.go_on.set()
        commit = GroupCommit(work, "test")
        with pytest.raises(Unavailable):
            await commit.submit("unavailable", orders=1)
        return await commit.submit(5, orders=1)

    assert asyncio.run(run(Work())) == 10


def test_a_full_queue_refuses_more_and_serves_what_it_has():
    async def run(work):
        commit, _ = await busy(work)
        waiting = [commit.submit(1, orders=1) for _ in range(MOST_JOBS_WAITING)]
        with pytest.raises(Overloaded):
            commit.submit(1, orders=1)
        work.go_on.set()
        return await asyncio.gather(*waiting)

    assert asyncio.run(run(Work())) == [2] * MOST_JOBS_WAITING


def results_of_one_group(work, jobs):
    async def run():
        commit, _ = await busy(work)
        waiting = [commit.submit(job, orders=1) for job in jobs]
        work.go_on.set()
        return await asyncio.gather(*waiting, return_exceptions=True)

    return [type(each) if isinstance(each, Exception) else each for each in asyncio.run(run())]


def test_a_job_that_fails_fails_no_other():
    jobs = [1, "faulty", 2, 3, "faulty"]
    assert results_of_one_group(Work(), jobs) == [2, ValueError, 4, 6, ValueError]


def test_a_group_is_not_tried_again_while_the_database_is_away():
    assert results_of_one_group(work := Work(), [1, "unavailable"]) == [Unavailable] * 2
    assert len(work.groups) == 2
