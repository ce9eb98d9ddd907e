"""How the decisions really made have turned out."""

from fastapi import Response

from app.console.days import Days
from app.console.routing import new_router
from app.console.visit import Ops
from app.services.evaluation import monitor, report
from app.services.evaluation.report import ReportQuery

router = new_router()


@router.get("/overview")
async def overview(visit: Ops, days: Days) -> Response:
    start, end = days.ends
    found = await visit.runtime.workers.run(report.report, ReportQuery(start=start, end=end))
    formats = visit.formats_in(found.costs.currency)
    return visit.show("overview.html", formats=formats, days=days, report=found)


@router.get("/overview/monitor")
async def findings(visit: Ops) -> Response:
    return visit.show("parts/monitor.html", health=await visit.runtime.workers.run(monitor.check))
