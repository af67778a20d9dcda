"""Keeps a value that is given beside ``--ckpt_path`` from being dropped in silence."""

from jsonargparse import Namespace
from lightning.pytorch.utilities.rank_zero import rank_zero_warn

# A checkpoint has the weights that these would fetch, so it always turns them off.
STARTING_WEIGHTS = ("backbone_checkpoint", "pretrained")
IN_OPTIMIZER_STATE = ("optimizer", "backbone_lr_scale", "lr_scheduler")


def model_arguments(arguments: list[str]) -> list[str]:
    """The ``--model...`` options among ``arguments``, with their values."""
    return [
        argument
        for previous, argument in zip(["", *arguments], arguments, strict=False)
        if _is_model_option(argument) or (_is_model_option(previous) and "=" not in previous)
    ]


def _is_model_option(argument: str) -> bool:
    return argument.startswith("--model.")


def report_overruled(asked: Namespace, stored: Namespace, final: Namespace, resuming: bool) -> None:
    """Warns of each setting that the user ``asked`` for and that the checkpoint's ``stored`` value beats."""
    overruled = []
    for key, value in asked.items():
        parts = key.split(".")
        if parts[0] != "model" or parts[-1] in STARTING_WEIGHTS or value == stored.get(key):
            continue
        if value != final.get(key) or (resuming and set(parts) & set(IN_OPTIMIZER_STATE)):
            overruled.append(f"{key} stays {stored.get(key)!r}, not {value!r}")
    if resuming and asked.get("optimizer"):
        overruled.append("the optimizer keeps its stored state, learning rate included")
    if overruled:
        rank_zero_warn(
            f"The checkpoint overrules the config: {'; '.join(overruled)}. "
            "To train its backbone with new settings, pass it as --model.backbone_checkpoint instead."
        )
