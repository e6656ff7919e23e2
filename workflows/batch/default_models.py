"""The model of a job that names none. Installing or removing a model must not replace takes that were approved."""

from ...errors import Problem
from ...jobs.models import choose
from ...models import catalogue, store
from . import receipts
from .baking import Outcome
from .plan import BatchPlan


def fill_in(plan: BatchPlan, afresh: bool) -> Outcome:
    """Name each job's model, so that every worker uses the same. Return the errors of those whose model is gone."""
    best = {"prompt": choose.default("motion"), "photo": choose.default("photo")}
    downloaded = {
        name: model for name, model in catalogue.MODELS.items() if model not in (catalogue.STARTER, catalogue.DRAFT)
    }
    gone = {name for name, model in downloaded.items() if not store.locate(model)}
    errors: Outcome = {}
    for job in plan.jobs:
        if job.source not in best or "model" in job.values:
            continue
        default = best[job.source]
        earlier = (downloaded.get(receipts.default_model(target)) for target in ([] if afresh else job.targets))
        model = next((each for each in earlier if each and each.kind == default.kind), default)
        job.values["model"] = model.name
        for target in job.targets:
            target.default_model = model.name
            if model.name in gone:
                cure = Problem("Install that model, or set {--model} to {}.", default.name)
                text = "It was baked with {}, which is not installed, and is left as it is. {}"
                errors[target.path] = Problem(text, model.name, cure)
    for collection in plan.collections.values():  # Or it would be written again without those clips.
        if error := next((errors[each.kept.path] for each in collection.members if each.kept.path in errors), ""):
            errors[collection.target.path] = error
    return errors
