"""An evaluation as one HTML file that needs nothing else: no script, font or image."""

from collections.abc import Sequence
from pathlib import Path

from app.console.formats import Formats
from app.console.language import Language
from app.console.rendering import STATIC, render
from app.domain import times
from app.domain.health import Finding
from app.errors import BadInput
from app.services.evaluation.explorer import Study
from app.services.shared.installation import Installation

_STYLES = ("base.css", "panels.css", "figures.css")


def document(
    installation: Installation,
    study: Study,
    *,
    subject: str,
    language: Language,
    findings: Sequence[Finding] = (),
) -> str:
    zone = installation.policy.timezone
    return render(
        "document.html",
        Formats(language, zone, study.evaluation.costs.currency),
        study=study,
        subject=subject,
        findings=findings,
        written=times.local_day(times.now(), zone),
        simulated=installation.settings.simulated,
        styles="".join((STATIC / name).read_text("utf-8") for name in _STYLES),
    )


def write_document(
    installation: Installation, study: Study, out: Path, *, subject: str, language: Language
) -> None:
    try:
        out.write_text(document(installation, study, subject=subject, language=language), "utf-8")
    except OSError as error:
        raise BadInput(f"Cannot write {out}: {error.strerror}.") from None
