"""The exceptions and warnings of aeromap.

Each message is one line. It names a parameter of the API in backticks, as in `overwrite`, and the
command line prints that as the corresponding option.
"""

import warnings
from pathlib import Path

PACKAGE_DIRECTORY = str(Path(__file__).parent)


class AeromapError(Exception):
    """Base class of the errors that the user can correct."""


class ImageryError(AeromapError):
    """The input is missing, corrupt, or too coarse to map."""


class OutputError(AeromapError):
    """The output cannot be written, or writing it would overwrite protected data."""


class ModelError(AeromapError):
    """The model is unknown or corrupt, or cannot run with the requested options."""


class SettingsError(AeromapError):
    """An option, a theme or a configuration file is invalid."""


class OptionError(SettingsError):
    """The `value` of the API parameter `parameter` is invalid for `reason`."""

    def __init__(self, parameter: str, value: object, reason: str) -> None:
        super().__init__(parameter, value, reason)
        self.parameter, self.value, self.reason = parameter, value, reason

    def __str__(self) -> str:
        return f"`{self.parameter}`={self.value}: {self.reason}"


class DatasetError(AeromapError):
    """The dataset is missing or corrupt, or the method cannot use it."""


class TrainingError(AeromapError):
    """A training run cannot start or continue."""


class FolderError(AeromapError):
    """Some files of an input directory raised `failures`. The others were written to `outputs`."""

    def __init__(self, failures: list[AeromapError], outputs: list[Path]) -> None:
        super().__init__(f"{len(failures)} input files failed; the first: {failures[0]}")
        self.failures, self.outputs = failures, outputs


class ClusterError(AeromapError):
    """The Dask cluster is unreachable, or its workers cannot run the job."""


class ServerError(AeromapError):
    """The server cannot start."""


class AeromapWarning(UserWarning):
    """Base class of the warnings that a result may be wrong."""


class EmptyMapWarning(AeromapWarning):
    """The model found no features in the scene."""


class ImageryWarning(AeromapWarning):
    """Part of the input was skipped, or may have been misread."""


class LabelWarning(AeromapWarning):
    """Training labels were left out, or a class got worse in fine-tuning."""


class SampleSizeWarning(AeromapWarning):
    """There are too few tiles for the statistics of an evaluation."""


class ReferenceWarning(AeromapWarning):
    """The reference data fits the imagery poorly."""


class MissingGlyphWarning(AeromapWarning):
    """No available font has a character of a label."""


def emit_warning(warning: AeromapWarning) -> None:
    """Attribute `warning` to the line of the user's program that called aeromap."""
    warnings.warn(warning, stacklevel=2, skip_file_prefixes=(PACKAGE_DIRECTORY,))
