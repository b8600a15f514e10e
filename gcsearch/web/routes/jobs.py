"""Follow long work."""

from fastapi import APIRouter

from gcsearch.web.jobs import Job
from gcsearch.web.routes.shared import Background

router = APIRouter(tags=["jobs"])


@router.get("/jobs/{job_id}")
def job(jobs: Background, job_id: int) -> Job:
    """Answers as soon as the job has finished, or else in a quarter of a second."""
    return jobs.watch(job_id, 0.25)
