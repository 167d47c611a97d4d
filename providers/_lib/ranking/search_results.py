"""Build the final results of a search, with notes on unapplied filters."""

from __future__ import annotations

from collections.abc import Sequence

from ..models.provider_types import Query
from ..models.responses import SearchResults
from ..models.search_results import ProviderResults, RankedResult, SanitizedText
from ..util.names import counted
from .merge import ResultContainer, filter_generated_answer


def build_search_results(
    container: ResultContainer, responses: Sequence[ProviderResults]
) -> SearchResults:
    """Combine the providers' `responses` into the final results, generated answer and notes."""
    query = container.query
    ranked_results = [
        ranked.to_ranked_result()
        for ranked in container.get_confident_results(responses)[: query.count]
    ]
    notes = _describe_unapplied_filters(query, ranked_results, responses)
    notes += [
        f"{response.provider} {note}."
        for response in responses
        for note in dict.fromkeys(response.notes)
    ]
    if not ranked_results and container.merged_results:
        notes.append(
            f"{counted(len(container.merged_results), 'page')} did not reach minConfidence."
        )
    elif not ranked_results and any(response.results for response in responses):
        has_no_images = query.topic == "images" and not any(
            result.image for response in responses for result in response.results
        )
        notes.append(
            "No result had an image." if has_no_images else "The filters removed every result."
        )
    full_answer = "\n".join(response.generated_answer.text for response in responses).strip()
    filtered_answer = (
        filter_generated_answer(full_answer, query, container.blocked_sites) if full_answer else ""
    )
    if filtered_answer != full_answer:
        notes.append("Part of the generated answer was omitted because it cites a filtered site.")
    warnings = tuple(
        warning for response in responses for warning in response.generated_answer.warnings
    )
    return SearchResults(ranked_results, SanitizedText(filtered_answer, warnings), notes)


def _describe_unapplied_filters(
    query: Query, ranked_results: Sequence[RankedResult], responses: Sequence[ProviderResults]
) -> list[str]:
    """Return a note for each filter that was applied neither by the provider nor locally."""
    applied_filters = {response.provider: response.applied_filters for response in responses}

    def list_providers_without(filter_name: str, candidates: Sequence[RankedResult]) -> str:
        providers = (provider for ranked in candidates for provider in ranked.providers)
        return ", ".join(
            dict.fromkeys(
                provider for provider in providers if filter_name not in applied_filters[provider]
            )
        )

    notes = []
    if query.lang and (provider_names := list_providers_without("lang", ranked_results)):
        notes.append(f"lang was not applied by {provider_names}.")
    if query.topic != "general" and (
        provider_names := list_providers_without(query.topic, ranked_results)
    ):
        notes.append(f"topic was not applied by {provider_names}.")
    undated = [ranked for ranked in ranked_results if not ranked.result.published]
    if query.max_age_days and (provider_names := list_providers_without("maxAgeDays", undated)):
        name = "after:" if query.dates.first else "maxAgeDays"
        notes.append(f"{name} was not applied to the undated results of {provider_names}.")
    if query.dates.last and (provider_names := list_providers_without("before", undated)):
        notes.append(f"before: was not applied to the undated results of {provider_names}.")
    return notes
