"""The model file: safetensors, with a JSON header and a checksum. It holds numbers and text, and no code."""

import hashlib
import json
from copy import deepcopy
from dataclasses import asdict
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch

from mutstudy.errors import InputError
from mutstudy.features.assay import AssayConfig
from mutstudy.features.blocks import BLOCKS
from mutstudy.features.encoder import Encoder, EncoderConfig
from mutstudy.files import DATA
from mutstudy.models.calibration import Calibration
from mutstudy.models.ensemble_network import Network, NetworkShape
from mutstudy.models.migration import migrate_format_1
from mutstudy.models.trained_model import TrainedModel

FORMAT = 2
SHIPPED_MODEL = DATA / "ensemble.safetensors"
MAX_BYTES = 2**30
HEADER_KEY = "about"  # the same in every format, so that any release can read a file's format number


def compute_checksum(arrays: dict[str, np.ndarray]) -> np.ndarray:
    """Return the SHA-256 of the names, types, shapes and values of `arrays`."""
    digest = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.tobytes())
    return np.frombuffer(digest.digest(), np.uint8)


def serialize_model(model: TrainedModel) -> bytes:
    """Return the content of the file of `model`. The networks' weights are stored at half precision."""
    encoder = model.encoder
    header = {
        "format": FORMAT,
        "classes": model.classes.tolist(),
        "encoder": asdict(encoder.config),
        "blocks": {block.name: asdict(block) for block in encoder.blocks},
        "calibration": asdict(model.calibration),
        "metadata": model.metadata,
    }
    arrays = {
        HEADER_KEY: np.frombuffer(json.dumps(header).encode(), np.uint8),
        "prior": model.prior,
        "weights": model.weights,
    }
    arrays |= {f"encoder.{name}": value for name, value in vars(encoder).items() if name.endswith("_")}
    for block in encoder.blocks:
        arrays |= {f"blocks.{block.name}.{name}": value for name, value in block.get_state().items()}
    for index, network in enumerate(model.networks):
        arrays |= {
            f"networks.{index}.{name}": value.numpy() for name, value in deepcopy(network).half().state_dict().items()
        }
    arrays = {name: np.ascontiguousarray(value) for name, value in arrays.items()}
    return safetensors.numpy.save(arrays | {"checksum": compute_checksum(arrays)})


def deserialize_model(content: bytes) -> TrainedModel:
    """Read the `content` of a model file of any released format."""
    arrays = safetensors.numpy.load(content)
    header = json.loads(arrays[HEADER_KEY].tobytes())
    checksum = arrays.pop("checksum", None)
    if (checksum is not None or header["format"] != 1) and not np.array_equal(checksum, compute_checksum(arrays)):  # type: ignore[arg-type]
        raise InputError("is damaged: its content does not match its checksum")
    block_classes = {block.name: type(block) for block in BLOCKS}
    if header["format"] > FORMAT or header.get("blocks", {}).keys() - block_classes:
        raise InputError("was written by a later release of mutstudy; upgrade to use it")
    arrays = {name: array.astype(np.float32) if array.dtype == np.float16 else array for name, array in arrays.items()}
    if header["format"] == 1:
        header, arrays = migrate_format_1(header, arrays)
    calibration = Calibration(**header["calibration"])
    calibration_values = np.array([calibration.temperatures, calibration.candidate_thresholds])
    for name, values in (arrays | {"calibration": calibration_values}).items():
        if not np.isfinite(values).all():
            raise InputError(f"is damaged: {name} has values that are not finite")

    def get_arrays(prefix: str) -> dict[str, np.ndarray]:
        return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}

    blocks = []
    for name, config in header["blocks"].items():
        blocks.append(block_classes[name](**config))
        vars(blocks[-1]).update(get_arrays(f"blocks.{name}."))
    encoder = Encoder(
        tuple(blocks), EncoderConfig(**header["encoder"] | {"assay": AssayConfig(**header["encoder"]["assay"])})
    )
    vars(encoder).update(get_arrays("encoder."))
    networks = []
    for index in range(arrays["weights"].shape[1]):
        state = get_arrays(f"networks.{index}.")
        dense_count, sparse_count = len(state["dense_weight"]), len(state["sparse_weight"])
        width, class_count = state["output_weight"].shape
        networks.append(
            Network(NetworkShape(dense_count, sparse_count, width, class_count, len(state["residual_bias"])))
        )
        networks[-1].load_state_dict({name: torch.from_numpy(array) for name, array in state.items()})
    return TrainedModel(
        np.array(header["classes"]),
        arrays["prior"],
        encoder,
        networks,
        arrays["weights"],
        calibration,
        header["metadata"],
    )


def load_model(path: Path = SHIPPED_MODEL) -> TrainedModel:
    """Read a model file.

    Parameters
    ----------
    path
        A file from `mutstudy train` or `mutstudy adapt`. By default the shipped model.

    Returns
    -------
    The model. A damaged file raises `InputError`.
    """
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError("is larger than the limit for a model, 1 GB")
        return deserialize_model(path.read_bytes())
    except (OSError, InputError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from None
    except safetensors.SafetensorError, KeyError, TypeError, ValueError, RuntimeError:
        raise InputError(f"{path}: is not a mutstudy model, or is damaged") from None
