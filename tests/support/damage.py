"""Seeded ways to spoil a file. Each takes its bytes and a random.Random, and returns other bytes."""

import copy
import io
import json
import re
import struct
import zipfile

import numpy as np

ODD_NUMBERS = [0, -1, 1, 2, 3, 0.5, 1e-300, 1e5, 2**31, 10**30, 10**400, 1e308, float("nan"), float("inf")]
ODD_VALUES = [*ODD_NUMBERS, None, True, "", "x", "\x1b[2J\0", "\ud800", [], {}, [[]], [1], ["x"], [None], {"x": 1}]
ODD_WORDS = [*map(str, ODD_NUMBERS), "", "x", "{", "}", '"', "\0", "\n", "9" * 5000, "²", "JOINT a", "MOTION", "1e8"]


def in_bytes(data, random, within=None):
    """Cut it, or change a few bytes among the first `within`."""
    data = bytearray(data)
    if random.random() < 0.1:
        return data[: random.randrange(len(data))]
    for _ in range(random.choice([1, 1, 2, 5])):
        place = random.randrange(min(within or len(data), len(data)))
        data[place] = random.choice([0, 1, 127, 255, data[place] ^ 1 << random.randrange(8), random.randrange(256)])
    return data


def in_words(data, random):
    """Change a word, or drop, double or swap lines."""
    if random.random() < 0.6:
        word = random.choice(list(re.finditer(rb"[^\s,:]+", data)))
        return data[: word.start()] + random.choice(ODD_WORDS).encode() + data[word.end() :]
    lines = data.splitlines(keepends=True)
    first, second = sorted(random.choices(range(len(lines)), k=2))
    between = lines[first : second + 1]
    lines[first : second + 1] = random.choice([[], between[1:], 2 * between, between[::-1]])
    return b"".join(lines)


def in_values(value, random):
    """Replace or remove one part, at any depth."""
    if not isinstance(value, dict | list) or not value or random.random() < 0.15:
        return copy.deepcopy(random.choice(ODD_VALUES))
    value, key = copy.copy(value), random.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if random.random() < 0.1:
        del value[key]
    else:
        value[key] = in_values(value[key], random)
    return value


def in_json(data, random):
    return json.dumps(in_values(json.loads(data), random)).encode()


def in_array(array, random):
    if array.dtype.kind == "U" and str(array).startswith("{"):
        return np.array(in_json(str(array), random).decode())
    match random.randrange(4):
        case 0 if array.dtype.kind in "fi" and array.size:
            array = array.astype(float)
            array.flat[random.randrange(array.size)] = random.choice([0, -1, 3, 1e8, 1e300, np.nan])
            return array
        case 1 if array.ndim:
            return random.choice([array[:0], array[:1], array[..., :0], array[..., 1:], array[None], array.T, array[0]])
        case 2 if array.dtype.kind != "U":
            return random.choice([0 * array, *(array.astype(kind) for kind in (bool, "i1", ">f4", complex, "S3"))])
    return random.choice([np.array("x"), np.array(b"\xff"), np.array([{}]), np.zeros(2, "f4,i4"), np.array(7.0)])


def in_npy(data, random):
    if random.random() < 0.5:
        return in_bytes(data, random, within=128)
    np.save(file := io.BytesIO(), in_array(np.load(io.BytesIO(data)), random))
    return file.getvalue()


def in_npz(data, random):
    """The archive stays sound, so that the damage reaches what lies behind its checksums."""
    with zipfile.ZipFile(io.BytesIO(data)) as whole, zipfile.ZipFile(file := io.BytesIO(), "w") as spoilt:
        chosen = random.choice(whole.namelist())
        for name in whole.namelist():
            if name != chosen:
                spoilt.writestr(name, whole.read(name))
            elif random.random() < 0.9:
                spoilt.writestr(name, in_npy(whole.read(name), random))
    return file.getvalue()


def in_gguf(data, random):
    """Change the numbers after a setting's or a tensor's name: its type and value, or its shape and place."""
    names = re.finditer(rb"(?s)([\x04-\x60])\0{7}([a-z][\w.]+)", data[:1_000_000])
    ends = [found.start(2) + found[1][0] for found in names if len(found[2]) >= found[1][0]]
    data, place = bytearray(data), random.choice(ends[:25] if random.random() < 0.6 else ends)
    if random.random() < 0.3:
        return in_bytes(data, random, within=ends[-1] + 40)
    place = min(place + random.choice([0, 4, 4, 4, 4, 8, 12, 20, 24]), len(data) - 4)
    (old,) = struct.unpack_from("<I", data, place)
    struct.pack_into("<I", data, place, random.choice([0, 1, 2, 8, 26, old + 1, old // 2, 2 * old, -1]) % 2**32)
    return data
