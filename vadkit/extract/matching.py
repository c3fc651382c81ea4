"""Working back from a stored recipe to the settings that make it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from vadkit.data.features.recipe import Recipe
from vadkit.errors import VadkitError
from vadkit.extract.backbones import find_backbone, is_stepwise
from vadkit.extract.frozen import FrozenBackbone, resize_for
from vadkit.extract.settings import CHOICES, Settings


def _resize_name(recipe: Recipe) -> str | None:
    if is_stepwise(recipe.backbone):
        return "native"
    backbone = find_backbone(recipe.backbone)
    names = map(str, CHOICES["recipe"])
    return next((name for name in names if resize_for(backbone, name, recipe.crops) == recipe.resize), None)


def match_recipe(recipe: Recipe, weights_files: Sequence[str], **options: Any) -> tuple[Settings, FrozenBackbone]:
    """Try the given weights files and then the publisher's, and refuse where none makes this very recipe."""
    settings = Settings(
        backbone=recipe.backbone,
        crops=recipe.crops,
        fast=recipe.fast,
        quick_feed=recipe.quick_feed,
        recipe=_resize_name(recipe),
        steps_version=(recipe.steps_version or 1) if is_stepwise(recipe.backbone) else None,  # pooling drops a 1
        **options,
    )
    faults = []
    for weights in ["random"] if recipe.random_weights else [*weights_files, None]:
        try:
            frozen = FrozenBackbone(replace(settings, weights=weights))
        except VadkitError as error:
            faults.append(f"\n  {error}")
            continue
        if not (fault := recipe.differences("in the run", frozen.recipe, f"with {weights or 'the published weights'}")):
            return replace(settings, weights=weights), frozen
        faults.append(fault)
    raise VadkitError(
        f"The run's features cannot be made here.{''.join(faults)}\nGive the checkpoint that they were extracted with "
        "as --weights FILE or, for a plugin, restore its code."
    )
