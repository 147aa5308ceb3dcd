"""A variant saved as a JSON file, which users commit and which needs no store."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field, ValidationError

from looppunch.driver.base.errors import UsageError
from looppunch.driver.base.files import write_whole
from looppunch.driver.storage.output_dir import note_output, stored
from looppunch.driver.storage.variants import SavedVariant, load_variant

SCHEMA = 1
LARGEST = 1 << 20


class VariantFile(SavedVariant):
    """`metric` is what `bound` was meant for. `config` stands in for looppunch.toml where the tune had only flags."""

    model_config = ConfigDict(populate_by_name=True, extra="allow")

    schema_version: Literal[1] = Field(default=1, alias="schema")
    metric: str | None = None
    config: dict[str, Any] = Field(default_factory=dict)


def find_variant(root: Path, name: str) -> VariantFile:
    """Return the variant that `best`, an id or a file's name stands for."""
    if name.endswith(".json") or (name != "best" and (root / name).is_file()):
        return _read(root / name, name)
    with stored(root) as store:
        return VariantFile.model_validate(load_variant(store, name).model_dump())


def require_free(path: Path) -> None:
    """Refuse to replace anything but a saved variant to which nothing has been added."""
    if not (path.exists() or path.is_symlink()):
        return
    if not is_saved_variant(path):
        raise UsageError(f"{path} exists, and is no saved variant. Name another file")
    if added := _read(path, path.name).model_extra:
        raise UsageError(f"{path} has a field that looppunch did not write ({min(added)}). Name another file")


def is_saved_variant(path: Path) -> bool:
    try:
        return path.is_file() and path.stat().st_size < LARGEST and bool(_read(path, path.name))
    except UsageError:
        return False


def write(root: Path, path: Path, variant: VariantFile) -> None:
    note_output(root, path)
    path.parent.mkdir(parents=True, exist_ok=True)
    data = {"schema": SCHEMA} | variant.model_dump(exclude_defaults=True)
    write_whole(path.resolve(), (json.dumps(data, indent=2) + "\n").encode())


def _read(path: Path, name: str) -> VariantFile:
    fix = "Write it with `looppunch check best --save FILE`"
    try:
        data = json.loads(path.read_bytes())
        if isinstance(data, dict) and data.get("schema", SCHEMA) != SCHEMA:
            raise UsageError(f"{name} has schema {data['schema']}, and this looppunch reads {SCHEMA}. Upgrade it")
        variant = VariantFile.model_validate(data)
    except OSError as error:
        raise UsageError(f"{name} cannot be read: {error.strerror}. {fix}") from None
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        raise UsageError(f"{name} is no saved variant ({where}: {problem['msg'].lower()}). {fix}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{name} is not JSON ({error}). {fix}") from None
    if not variant.loops and not variant.options:
        raise UsageError(f"{name} lists no loops. {fix}")
    return variant
