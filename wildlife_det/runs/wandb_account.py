"""Loading the W&B client and asking whether it is logged in, with no prompt and no network."""

from types import ModuleType

from wildlife_det.core.errors import require


def import_wandb() -> ModuleType:
    """The client, or a message that says how to install it."""
    return require("wandb", install="wandb")


def has_account() -> bool:
    """Whether the environment or ``wandb login`` has given the client a key."""
    from requests.utils import get_netrc_auth

    settings = import_wandb().setup().settings
    return bool(settings.api_key or settings.identity_token_file or get_netrc_auth(settings.base_url))
