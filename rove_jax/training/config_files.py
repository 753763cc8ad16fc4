"""Finding and reading ml_collections config files."""

import dataclasses
import importlib
import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rove_jax.config import Config, configure
from rove_jax.errors import RoveError, needs_extra
from rove_jax.serving.model_folder import read_model

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the configs inside the package; a checkout has them beside it.
_BUILT_IN = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


def named_configs() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.py"))


def read_config(source: str | Path, overrides: Mapping[str, Any] | None = None) -> Config:
    """The config in a file, or a built-in one by name. Its run folder defaults to runs/NAME."""
    path = _BUILT_IN / f"{source}.py" if source in named_configs() else Path(source)
    if not path.is_file():
        raise RoveError(f"No config file {source}. Built in: {', '.join(named_configs())}.")
    with needs_extra("train", "A config file"):
        importlib.import_module("ml_collections")
    try:
        settings = runpy.run_path(str(path))["get_config"]()
    except Exception as error:
        raise RoveError(
            f"{path} must define get_config(), and that failed: {type(error).__name__}: {error}"
        ) from error
    config = configure(settings, overrides or {})
    return dataclasses.replace(config, workdir=config.workdir or f"runs/{path.stem}")


def without_file(settings: Mapping[str, Any]) -> Config:
    """The defaults of the settings' language, which may be that of the model to continue from."""
    if base := settings.get("init_from"):
        name, language = f"{Path(base).name}_continued", read_model(base).language
    else:
        name = language = settings.get("language", "")
    if not language:
        raise RoveError("Say what to train: give --language, --init-from or --config.")
    return configure({"language": language, "workdir": f"runs/{name}"}, settings)
