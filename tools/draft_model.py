"""Makes draft.gguf, hands.gguf and face.gguf in models/bundled, from Google's MediaPipe wheel (Apache-2.0).

The build hook runs this before the package is installed, so it imports nothing of the package.
"""

import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import tflite
from flatbuffers import flexbuffers
from numpy.typing import NDArray

from .conversion import finish, make_missing, opened

FORMAT = 1
_WHEEL = "mediapipe==0.10.21"
_WHEEL_SHA256 = "05dc4a9e593655a79558d05d6227d31018c2537a4bd3362b51e230cf22aecfe3"
_FILES = {  # The networks in each, and where the wheel has them.
    "draft.gguf": {"detector": "pose_detection/pose_detection", "landmarks": "pose_landmark/pose_landmark_full"},
    "hands.gguf": {
        "palm_detector": "palm_detection/palm_detection_full",
        "hand_crop": "holistic_landmark/hand_recrop",
        "hand": "hand_landmark/hand_landmark_full",
    },
    "face.gguf": {
        "face_detector": "face_detection/face_detection_short_range",
        "face": "face_landmark/face_landmark_with_attention",
    },
}
_TYPES = {tflite.TensorType.FLOAT32: "<f4", tflite.TensorType.FLOAT16: "<f2", tflite.TensorType.INT32: "<i4"}
_INDEX_VECTORS = {1: tflite.Int32Vector, 2: tflite.Uint16Vector, 3: tflite.Uint8Vector}

Tensors = dict[str, NDArray[Any]]


def _union(kind: type[Any], table: Any) -> Any:
    value = kind()
    value.Init(table.Bytes, table.Pos)
    return value


def _stored(model: Any, tensor: Any) -> NDArray[Any]:
    """A constant's values. The last axis of a sparse one is in compressed-row form."""
    values = model.Buffers(tensor.Buffer()).DataAsNumpy().view(_TYPES[tensor.Type()])
    shape = tensor.ShapeAsNumpy()
    if not (sparsity := tensor.Sparsity()):
        return values.reshape(shape)
    axis = sparsity.DimMetadata(len(shape) - 1)
    starts = _union(_INDEX_VECTORS[axis.ArraySegmentsType()], axis.ArraySegments()).ValuesAsNumpy().astype(int)
    columns = _union(_INDEX_VECTORS[axis.ArrayIndicesType()], axis.ArrayIndices()).ValuesAsNumpy()
    dense = np.zeros((len(starts) - 1, shape[-1]), values.dtype)
    dense[np.repeat(np.arange(len(dense)), np.diff(starts)), columns] = values
    return dense.reshape(shape)


def _options(name: str, operator: Any, constants: list[NDArray[Any]]) -> dict[str, Any]:
    """What engine/mediapipe/convnet.py needs to know of an operator, beside the shape of its result."""
    kinds = {"CONV_2D": tflite.Conv2DOptions, "DEPTHWISE_CONV_2D": tflite.DepthwiseConv2DOptions}
    if name == "PAD":
        return {"before": constants[0][1:, 0].tolist()}
    if name == "MUL":
        return {"by": constants[0].ravel().tolist()}
    if name == "Landmarks2TransformMatrix":
        given = flexbuffers.Loads(operator.CustomOptionsAsNumpy().tobytes())
        across = [given["left_rotation_idx"], given["right_rotation_idx"]]
        crop = {"points": given["subset_idxs"], "margin": given["scale_x"], "cells": given["output_width"]}
        return crop | {"across": across}
    if name != "ADD" and name not in kinds:
        return {}
    options = _union(kinds.get(name, tflite.AddOptions), operator.BuiltinOptions())
    relu6 = {"relu6": options.FusedActivationFunction() == tflite.ActivationFunctionType.RELU6}
    return relu6 if name == "ADD" else relu6 | {"stride": options.StrideH()}


def _network(prefix: str, content: bytes, tensors: Tensors) -> dict[str, Any]:
    """List a network's steps, and add their weights to `tensors`. Values keep TFLite's numbers as their names."""
    model = tflite.Model.GetRootAsModel(content)
    graph, steps = model.Subgraphs(0), list[dict[str, Any]]()
    every = enumerate(map(graph.Tensors, range(graph.TensorsLength())))
    known = {number: _stored(model, tensor) for number, tensor in every if model.Buffers(tensor.Buffer()).DataLength()}
    for operator in map(graph.Operators, range(graph.OperatorsLength())):
        code = model.OperatorCodes(operator.OpcodeIndex())
        name = (code.CustomCode() or b"").decode() or tflite.opcode2name(code.BuiltinCode())
        inputs, output = operator.InputsAsNumpy().tolist(), operator.Outputs(0)
        if name in ("DEQUANTIZE", "DENSIFY"):
            known[output] = known[inputs[0]]
            continue
        constants = [known[number] for number in inputs if number in known]
        if name == "PRELU":
            tensors[f"{prefix}.{output}.slope"] = constants[0].ravel()
        elif name.endswith("CONV_2D") or name == "FULLY_CONNECTED":
            tensors[f"{prefix}.{output}.weight"], tensors[f"{prefix}.{output}.bias"] = constants
        step = {"do": name.lower(), "of": [number for number in inputs if number not in known], "to": output}
        step["shape"] = graph.Tensors(output).ShapeAsNumpy()[1:].tolist()
        steps.append(step | _options(name, operator, constants))
    shape = graph.Tensors(graph.Inputs(0)).ShapeAsNumpy()[1:].tolist()
    return {"input": graph.Inputs(0), "shape": shape, "steps": steps, "outputs": graph.OutputsAsNumpy().tolist()}


def convert(wheel: Path, target: Path) -> None:
    writer, tensors = gguf.GGUFWriter(target, f"kinemime-{target.stem}"), Tensors()
    writer.add_name("MediaPipe 0.10.21")
    writer.add_license("Apache-2.0")
    writer.add_uint32("kinemime.format_version", FORMAT)
    with opened(wheel, _WHEEL_SHA256) as archive:
        for name, member in _FILES[target.name].items():
            content = archive.read(f"mediapipe/modules/{member}.tflite")
            writer.add_string(f"kinemime.{name}", json.dumps(_network(name, content, tensors)))
    finish(writer, tensors)


def make() -> None:
    make_missing(_FILES, FORMAT, _WHEEL, convert)
