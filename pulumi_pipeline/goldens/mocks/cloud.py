"""Answers for resources and lookups: the built-in ones, with the test's laid over them."""

from typing import Any

from pulumi_pipeline.goldens.answers import Answers, Request, find_answer
from pulumi_pipeline.goldens.mocks.aws.identity import Subject
from pulumi_pipeline.goldens.mocks.aws.lookups import LOOKUPS
from pulumi_pipeline.goldens.mocks.aws.resources import computed_outputs
from pulumi_pipeline.goldens.records import Resource
from pulumi_pipeline.model.errors import PipelineError, did_you_mean
from pulumi_pipeline.model.values import reveal


class MockCloud:
    def __init__(self, step: str, answers: Answers, region: str) -> None:
        self._step = step
        self._answers = answers
        self._region = region

    def create(self, resource: Resource, existing_id: str | None, region: str | None) -> dict[str, Any]:
        """Return a new resource's outputs, `id` among them."""
        given = {name: value for name, value in (resource.inputs or {}).items() if value is not None}
        request = Request(step=self._step, token=resource.type, name=resource.name, inputs=reveal(given))
        computed = computed_outputs(self._subject(request, region, existing_id))
        supplied = find_answer(self._answers.resources, request, resource.type)
        return {**computed, **given, "id": existing_id or computed["id"], **(supplied or {})}

    def look_up(self, token: str, arguments: dict[str, Any], region: str | None) -> dict[str, Any]:
        request = Request(step=self._step, token=token, name="", inputs=reveal(arguments))
        supplied = find_answer(self._answers.lookups, request, token)
        if token in LOOKUPS:
            given = {name: value for name, value in arguments.items() if value is not None}
            return {**LOOKUPS[token](self._subject(request, region, None)), **given, **(supplied or {})}
        if supplied is None:
            asked = f" (arguments: {', '.join(sorted(arguments))})" if arguments else ""
            raise PipelineError(
                f"Nothing answers the lookup {token}{asked}.",
                f'Pass Answers(lookups={{"{token}": {{...}}}}), with the fields in camelCase. '
                f"{did_you_mean(token, self._answers.lookups, cutoff=0.9)}".strip(),
            )
        return supplied

    def _subject(self, request: Request, region: str | None, existing_id: str | None) -> Subject:
        region = str(request.inputs.get("region") or region or self._region)
        return Subject(request.token, request.name, request.inputs, region, existing_id)
