"""Evaluating a labelled batch that a user has sent. Nothing is stored."""

from pathlib import Path

from app.domain.evaluation import Evaluation
from app.services.evaluation import readers
from app.services.evaluation.judging import judge
from app.services.evaluation.schemas import EvaluateRequest, EvaluationOptions
from app.services.shared.bodies import Upload, read_body
from app.services.shared.installation import Installation


def evaluate_json(installation: Installation, body: Path) -> Evaluation:
    request = read_body(EvaluateRequest, body)
    return judge(installation.policy, readers.read_request(installation, request), request)


def evaluate_file(
    installation: Installation, upload: Upload, options: EvaluationOptions
) -> Evaluation:
    batch = readers.read_file(installation, upload)
    return judge(installation.policy, batch, options, zone=upload.options.timezone)
