"""Decrypt a PDF whose user password is empty. No other password is tried."""

from __future__ import annotations

import hashlib
from itertools import count

from ...models.errors import PageFailed
from .ciphers import apply_rc4, decrypt_aes, encrypt_aes
from .parser import Dictionary

_EMPTY_PASSWORD = bytes.fromhex("28BF4E5E4E758A4164004E56FFFA01082E2E00B6D0683E802F0CA9FE6453697A")
_PASSWORD_REQUIRED = "the PDF needs a password"


class Encryption:
    def __init__(self, fields: Dictionary, file_id: bytes) -> None:
        if fields.get("Filter") != "Standard":
            raise PageFailed("the PDF needs a certificate or a plug-in")
        self.fields = fields
        self.key = (
            _derive_aes256_key(fields) if fields["R"] >= 5 else _derive_legacy_key(fields, file_id)
        )

    def decrypt(self, data: bytes, object_id: tuple[int, int], filter_key: str) -> bytes:
        """Decrypt `data`. `filter_key` is "StmF" for a stream and "StrF" for a string."""
        method = "V2"
        if self.fields.get("V", 1) >= 4:
            method = (
                self.fields.get("CF", {}).get(self.fields.get(filter_key), {}).get("CFM", "None")
            )
        key = self.key
        if method in ("V2", "AESV2"):
            salt = object_id[0].to_bytes(3, "little") + object_id[1].to_bytes(2, "little")
            if method == "AESV2":
                salt += b"sAlT"
            key = _hash_md5(key + salt)[: len(key) + 5]
        if not method.startswith("AES"):
            return apply_rc4(key, data) if method == "V2" else data
        padded = decrypt_aes(key, data[:16], data[16:])
        return padded[: -padded[-1]] if padded and 0 < padded[-1] <= 16 else padded


def _hash_md5(data: bytes) -> bytes:
    return hashlib.md5(data, usedforsecurity=False).digest()


def _derive_legacy_key(fields: Dictionary, file_id: bytes) -> bytes:
    revision = fields["R"]
    length = {2: 5, 4: 16}.get(revision) or max(5, int(fields.get("Length", 40)) // 8)
    permissions = (int(fields["P"]) & 0xFFFFFFFF).to_bytes(4, "little")
    has_plain_metadata = revision >= 4 and fields.get("EncryptMetadata") is False
    metadata_suffix = b"\xff" * 4 if has_plain_metadata else b""
    key = _hash_md5(_EMPTY_PASSWORD + fields["O"][:32] + permissions + file_id + metadata_suffix)[
        :length
    ]
    if revision >= 3:
        for _ in range(50):
            key = _hash_md5(key)[:length]
    verifier = _hash_md5(_EMPTY_PASSWORD + file_id) if revision >= 3 else _EMPTY_PASSWORD
    for round_number in range(20 if revision >= 3 else 1):
        verifier = apply_rc4(bytes(byte ^ round_number for byte in key), verifier)
    if verifier[:16] != fields["U"][:16]:
        raise PageFailed(_PASSWORD_REQUIRED)
    return key


def _derive_aes256_key(fields: Dictionary) -> bytes:
    user_entry, revision = fields["U"], fields["R"]
    if _hash_password(user_entry[32:40], revision) != user_entry[:32]:
        raise PageFailed(_PASSWORD_REQUIRED)
    return decrypt_aes(_hash_password(user_entry[40:48], revision), bytes(16), fields["UE"][:32])


def _hash_password(salt: bytes, revision: int) -> bytes:
    """Hash the empty password (ISO 32000-2, algorithm 2.B)."""
    digest = hashlib.sha256(salt).digest()
    if revision < 6:
        return digest
    for round_number in count(1):
        ciphertext = encrypt_aes(digest[:16], digest[16:32], digest * 64)
        digest = hashlib.new(
            ("sha256", "sha384", "sha512")[sum(ciphertext[:16]) % 3], ciphertext
        ).digest()
        if round_number >= 64 and ciphertext[-1] <= round_number - 32:
            break
    return digest[:32]
