"""Implement RC4 and AES-CBC, which the standard library lacks, for empty-password PDFs."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from functools import cache

from ...util.deadline import get_current_deadline

_BLOCK = struct.Struct(">4I")
_DEADLINE_CHECK_BYTES = 65_536


def apply_rc4(key: bytes, data: bytes) -> bytes:
    sbox, j = list(range(256)), 0
    for i in range(256):
        j = j + sbox[i] + key[i % len(key)] & 255
        sbox[i], sbox[j] = sbox[j], sbox[i]
    output, j = bytearray(data), 0
    for offset in range(len(output)):
        if not offset % _DEADLINE_CHECK_BYTES:
            get_current_deadline().check()
        i = offset + 1 & 255
        j = j + sbox[i] & 255
        sbox[i], sbox[j] = sbox[j], sbox[i]
        output[offset] ^= sbox[sbox[i] + sbox[j] & 255]
    return bytes(output)


def encrypt_aes(key: bytes, iv: bytes, data: bytes) -> bytes:
    cipher = _build_cipher(_expand_key(key), _build_sbox(), _build_tables(inverse=False))
    blocks, last = [], _BLOCK.unpack(iv)
    for a, b, c, d in _BLOCK.iter_unpack(data):
        last = cipher(a ^ last[0], b ^ last[1], c ^ last[2], d ^ last[3])
        blocks.append(_BLOCK.pack(*last))
    return b"".join(blocks)


def decrypt_aes(key: bytes, iv: bytes, data: bytes) -> bytes:
    """Decrypt `data` in CBC mode.

    With columns 2 and 4 swapped, the inverse cipher has the structure of the forward cipher.
    """
    first, *middle, last = reversed(_expand_key(key))
    keys = [first, *([*map(_invert_mix_column, words)] for words in middle), last]
    cipher = _build_cipher(
        [(a, d, c, b) for a, b, c, d in keys], _build_inverse_sbox(), _build_tables(inverse=True)
    )
    data = data[: len(data) // 16 * 16]
    output = bytearray()
    for a, b, c, d in _BLOCK.iter_unpack(data):
        if not len(output) % _DEADLINE_CHECK_BYTES:
            get_current_deadline().check()
        a, d, c, b = cipher(a, d, c, b)
        output += _BLOCK.pack(a, b, c, d)
    chained = int.from_bytes((iv + data)[: len(data)], "big")
    return (int.from_bytes(output, "big") ^ chained).to_bytes(len(data), "big")


def _build_cipher(
    keys: Sequence[Sequence[int]], sbox: Sequence[int], tables: Sequence[Sequence[int]]
) -> Callable[[int, int, int, int], tuple[int, ...]]:
    final_tables = [[byte << shift for byte in sbox] for shift in (24, 16, 8, 0)]
    rounds = [(*tables, key) for key in keys[1:-1]] + [(*final_tables, keys[-1])]

    def transform_block(a: int, b: int, c: int, d: int) -> tuple[int, ...]:
        a, b, c, d = a ^ keys[0][0], b ^ keys[0][1], c ^ keys[0][2], d ^ keys[0][3]
        for p, q, r, s, key in rounds:
            a, b, c, d = (
                p[a >> 24] ^ q[b >> 16 & 255] ^ r[c >> 8 & 255] ^ s[d & 255] ^ key[0],
                p[b >> 24] ^ q[c >> 16 & 255] ^ r[d >> 8 & 255] ^ s[a & 255] ^ key[1],
                p[c >> 24] ^ q[d >> 16 & 255] ^ r[a >> 8 & 255] ^ s[b & 255] ^ key[2],
                p[d >> 24] ^ q[a >> 16 & 255] ^ r[b >> 8 & 255] ^ s[c & 255] ^ key[3],
            )
        return a, b, c, d

    return transform_block


def _multiply(a: int, b: int) -> int:
    """Multiply `a` and `b` in GF(2^8)."""
    product = 0
    while b:
        if b & 1:
            product ^= a
        a, b = a << 1 ^ (0x11B if a & 0x80 else 0), b >> 1
    return product


@cache
def _build_sbox() -> list[int]:
    powers = [1]
    while len(powers) < 255:
        powers.append(_multiply(powers[-1], 3))
    inverses = {power: powers[-exponent] for exponent, power in enumerate(powers)}
    affine_terms = (
        x ^ x << 1 ^ x << 2 ^ x << 3 ^ x << 4 for x in (inverses.get(n, 0) for n in range(256))
    )
    return [(bits ^ bits >> 8 ^ 0x63) & 255 for bits in affine_terms]


@cache
def _build_inverse_sbox() -> list[int]:
    return sorted(range(256), key=_build_sbox().__getitem__)


@cache
def _build_tables(inverse: bool) -> list[list[int]]:
    """Return the T-table of each state row, which combines SubBytes and MixColumns."""
    sbox, coefficients = (
        (_build_inverse_sbox(), (14, 9, 13, 11)) if inverse else (_build_sbox(), (2, 1, 1, 3))
    )
    words = [
        int.from_bytes(bytes(_multiply(byte, coefficient) for coefficient in coefficients), "big")
        for byte in sbox
    ]
    return [
        [(word >> shift | word << 32 - shift) & 0xFFFFFFFF for word in words]
        for shift in (0, 8, 16, 24)
    ]


def _invert_mix_column(word: int) -> int:
    mixed = 0
    for table, byte in zip(_build_tables(inverse=True), word.to_bytes(4, "big"), strict=True):
        mixed ^= table[_build_sbox()[byte]]
    return mixed


def _expand_key(key: bytes) -> list[list[int]]:
    def substitute_word(word: int) -> int:
        return int.from_bytes(word.to_bytes(4, "big").translate(bytes(_build_sbox())), "big")

    key_words = len(key) // 4
    round_constant = 1
    words = [int.from_bytes(key[offset : offset + 4], "big") for offset in range(0, len(key), 4)]
    while len(words) < 4 * (key_words + 7):
        word = words[-1]
        if len(words) % key_words == 0:
            word = substitute_word((word << 8 | word >> 24) & 0xFFFFFFFF) ^ round_constant << 24
            round_constant = _multiply(round_constant, 2)
        elif key_words == 8 and len(words) % key_words == 4:
            word = substitute_word(word)
        words.append(words[-key_words] ^ word)
    return [words[offset : offset + 4] for offset in range(0, len(words), 4)]
