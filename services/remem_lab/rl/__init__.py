"""Reinforcement learning. Only `environment` and `ppo` import the packages of the extra `rl`."""

from importlib.util import find_spec

from remem.errors import UserError


def require_extra(purpose: str) -> None:
    if not (find_spec("gymnasium") and find_spec("stable_baselines3")):
        raise UserError(
            f"{purpose} needs Gymnasium and Stable-Baselines3, which are the extra `rl`. "
            "Run `pip install '.[rl]'` in the project's folder. A trained agent trades without them."
        )
